// Runs a task as a child process of this binary.
#pragma once

#include "common/memory.h"
#include "service/tasks/task.h"

#define STOPPING_DETAIL "the server is stopping; try again once it is back"

typedef struct Child Child;

// Writes the request into `folder`, and starts the task there. The child dies with the calling
// thread, which must also be the one to free it.
Child *child_start(const char *folder, const json_t *request, Error *err);
// Passes on the progress (its `report` may be null), and returns the task's outcome or its error.
// ERR_CRASHED if it left neither; ERR_UNAVAILABLE as soon as `stop_fd` is readable.
json_t *child_finish(Child *child, Progress progress, int stop_fd, Error *err);
// After child_finish(): the signal that it died of, or 0; and whether it was given up on because it
// used no CPU time for the request's limits.stall_seconds, or ran for its limits.wall_seconds.
int child_signal(const Child *child);
bool child_stalled(const Child *child);
bool child_overdue(const Child *child);
// Kills it if it still runs.
void child_free(Child *child);
DEFINE_AUTO(Child, child_free)
