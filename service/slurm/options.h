// How a server uses Slurm.
#pragma once

#include "service/options/fields.h"

typedef enum { EXECUTOR_LOCAL, EXECUTOR_SLURM } Executor;

typedef struct {
    Executor executor;
    const char *partition, *account, *qos, *options, *binary; // each may be null
    int64_t cpus;
    int64_t memory_bytes, seconds; // each may be FIELD_UNSET
    int64_t max_jobs, max_parts, min_core_seconds;
    double poll_seconds, settle_seconds;
} SlurmOptions;

extern const Field slurm_fields[];

// The time to ask for, for a job that has `seconds_left`. Either may be FIELD_UNSET, for no limit.
int64_t slurm_time_limit(const SlurmOptions *options, int64_t seconds_left);
