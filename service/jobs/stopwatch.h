// The time that a job has run, over all its tries. It is kept in the job's folder as the job
// reports progress, so a server that is killed forgets about a second of it.
#pragma once

#include "service/tasks/task.h"

typedef struct {
    int fd;
    double zero_s, noted_s; // on clock_seconds()
    Progress progress;
} Stopwatch;

// Cannot fail: with no file to keep it in, the time is that of this try.
Stopwatch stopwatch_start(const char *folder, Progress progress);
double stopwatch_seconds(const Stopwatch *stopwatch);
// What to report progress to. It is passed on.
Progress stopwatch_progress(Stopwatch *stopwatch);
void auto_stopwatch_stop(Stopwatch *stopwatch);
