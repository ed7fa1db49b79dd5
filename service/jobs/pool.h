// The workers: threads that each claim a queued job and see it to its end. The pool holds what is
// known only while a job runs: its progress, and the way to stop it.
#pragma once

#include "service/jobs/task.h"
#include "storage/queue.h"

typedef struct Pool Pool;

// One try at a job.
typedef struct {
    const char *job_id;
    Progress progress;
    int stop_fd; // readable once the job is cancelled or the pool stops
} Attempt;

// Runs the job and records how it ended, unless it is stopped first. It must read the job's status
// before it starts, because a cancel may come between the claim and the call.
typedef void RunJob(void *context, const Attempt *attempt);

// No worker claims a job before the first pool_wake().
Pool *pool_start(Database *database, size_t workers, RunJob *run, void *context, Error *err);
// Stops every attempt, and lets the workers end.
void pool_stop(Pool *pool);
// Stops it, and waits for the workers.
void pool_free(Pool *pool);
DEFINE_AUTO(Pool, pool_free)

// To be called after a job has been queued.
void pool_wake(Pool *pool);
// Stops the job's attempt, if there is one.
void pool_cancel(Pool *pool, const char *job_id);
// A new object: the latest progress of each running job, with "eta_s", by the job's id.
json_t *pool_progress(Pool *pool);
uint64_t pool_progress_changes(const Pool *pool);

// Whether the attempt is stopped, now or within `wait_ms`.
bool attempt_stopped(const Attempt *attempt, int wait_ms);

// How long a worker waits before it tries the database again, as when the disk is full.
enum { DATABASE_RETRY_MS = 1000 };
