// What a Slurm job does on its node, and the files by which the server follows it.
//
//   JOB/slurm-S/       made by the server before its submission S. Without it no task starts, so
//                      removing it while it is empty takes the submission back for certain.
//   JOB/slurm-S/I.R/   the task's folder for run R of part I. Slurm may run a job again, and a node
//                      that it has given up may go on writing, so no two runs share a file.
//
// The server needs no more than these to publish a job, however long ago Slurm has forgotten it.
#pragma once

#include "service/jobs/reports.h"

#define TRAIL_REQUEST_NAME TASK_KEPT_PREFIX "slurm.json" // in JOB; each run copies it

// Takes the program's path, JOB and JOB/slurm-S.
extern const char batch_script[];

// One part of one submission. Start from a zeroed one.
typedef struct {
    int runs;     // that have begun; the rest is of the latest
    char *folder; // Null before the first
    Reports reports;
    off_t read_bytes;
    json_t *progress;          // the latest
    double seconds, earlier_s; // from its start to its last progress, and so for the runs before
    bool has_exited;
    int exit_status; // as a shell gives it: 128 more than a signal
} Trail;

void trail_clear(Trail *trail);

// Catches up with the files. Reports that have no "fraction" go to `others`.
void trail_follow(Trail *trail, const char *submission, size_t part, Progress others);
// The outcome, or the error in its place, of a task that wrote it to `folder`; or null.
json_t *trail_outcome(const Trail *trail, const char *folder);
// The end of the run's standard error, as a JSON string.
json_t *trail_complaint(const Trail *trail);
