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
               Error *err);
// Turns the child's failure into one that names a limit, where that is the cause.
void explain_job_failure(const Library *library, const Child *child, const json_t *request,
                         const char *folder, Error *err);
