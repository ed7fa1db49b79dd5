// The limits on a job's process, and what they share with those on an import's.
#pragma once

#include "service/jobs/child.h"
#include "service/library/library.h"

// As many of the library's threads as leave a tight limit on memory to the work itself, rather than
// to their stacks and buffers.
int64_t threads_within(const Library *library, int64_t memory_bytes);

// Adds "threads" and "limits" to the request of a job whose earlier tries took `spent_s`. Fails if
// the job has no time or no room left.
bool limit_job(json_t *request, const Caller *owner, const char *folder, double spent_s,
               bool on_cluster, Error *err);

// What is known of a task's end, beside its error.
typedef struct {
    int signal; // or 0
    bool overdue;
} Death;

// Turns a task's failure into one that names a limit, where that is the cause.
void explain_job_failure(const Library *library, Death death, const json_t *request,
                         const char *folder, Error *err);
