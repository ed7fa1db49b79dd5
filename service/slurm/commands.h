// sbatch, squeue and scancel. They run without a shell, and get only a few of the server's
// variables. Each gives up with ERR_UNAVAILABLE as soon as `stop_fd` is readable.
#pragma once

#include "service/slurm/options.h"

#define SLURM_NAME_PREFIX "event-lstm-"

typedef struct {
    const char *name;
    const char *indexes; // of an array, as "0,3,4"; or null
    int64_t seconds;     // or FIELD_UNSET
    char *const *script; // its path and arguments; ends with null
} Submission;

// The Slurm job's id, or 0. ERR_UNAVAILABLE may pass, and leaves open whether Slurm has the job.
// ERR_TOO_MANY if the account may not have so many queued now.
int64_t slurm_submit(const SlurmOptions *options, const Submission *submission, int stop_fd,
                     Error *err);
// Whether Slurm would take a job with these options and an array's highest index.
// ERR_UNAVAILABLE if it cannot tell now.
bool slurm_try_options(const SlurmOptions *options, int64_t seconds, Error *err);

// This account's jobs that have SLURM_NAME_PREFIX, with those that ended in the last few minutes:
// {name: {index: {"id", "state", "node", "reason"}}}. A job that is no array has the index "0".
json_t *slurm_list(int stop_fd, Error *err);
// False for any state in which a job may yet run, those of later releases of Slurm included.
bool slurm_has_ended(const char *state);

bool slurm_cancel(int64_t id, int stop_fd, Error *err);
