// Reads what a task's process says, wherever it runs: its lines of progress, and how it ended.
#pragma once

#include <sys/types.h>

#include "service/tasks/task.h"

enum { MAX_REPORT_BYTES = 4096 };
enum { MAX_TRIES = 3 }; // of a task that crashes

// Start from a zeroed one. Its owner releases `last_words`.
typedef struct {
    json_t *last_words;          // why the task could not write its outcome
    char line[MAX_REPORT_BYTES]; // what has no newline yet
    size_t line_bytes;
} Reports;

// Reads once, and passes on each whole line; `progress.report` may be null. Returns what read()
// did.
ssize_t reports_read(Reports *reports, int fd, Progress progress);

// ERR_CRASHED, for a task that left no outcome. `signal` is 0 if it exited.
void blame_crash(int signal, int exit_status, Error *err);
