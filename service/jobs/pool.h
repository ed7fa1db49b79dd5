// The workers: threads that each claim a queued job and see it to its end, unless they are stopped.
#pragma once

#include "service/tasks/task.h"
#include "storage/queue.h"

typedef struct Pool Pool;

// One try at a job.
typedef struct {
    const char *job_id;
    int stop_fd; // readable once the job is cancelled or the pool stops
} Attempt;

// Runs the job and records how it ended, unless it is stopped first. It must read the job's status
// before it starts, because a cancel may come between the claim and the call.
typedef void RunJob(void *context, const Attempt *attempt);
// As queue_claim().
typedef bool ClaimJob(void *context, char id[ID_SIZE], Error *err);

// No worker claims a job before the first pool_wake().
Pool *pool_start(size_t workers, ClaimJob *claim, RunJob *run, void *context, Error *err);
// Stops every attempt, and lets the workers end.
void pool_stop(Pool *pool);
// Stops it, and waits for the workers.
void pool_free(Pool *pool);
DEFINE_AUTO(Pool, pool_free)

// To be called after a job has been queued.
void pool_wake(Pool *pool);
// Stops the job's attempt, if there is one.
void pool_cancel(Pool *pool, const char *job_id);

// Whether the attempt is stopped, now or within `wait_ms`.
bool attempt_stopped(const Attempt *attempt, int wait_ms);

// How long a worker waits before it tries the database again, as when the disk is full.
enum { DATABASE_RETRY_MS = 1000 };
