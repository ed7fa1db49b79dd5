#include "service/slurm/options.h"

#define SLURM(member, kind)                                                                        \
    .name = "slurm_" #member, .type = (kind), .offset = offsetof(SlurmOptions, member)

static const char *const executors[] = {"local", "slurm", nullptr};

const Field slurm_fields[] = {
    {FIELD(SlurmOptions, executor, FIELD_CHOICE), .choices = executors, .fallback = "local",
     .help = "where train and encode jobs run"},
    {SLURM(partition, FIELD_TEXT), .help = "the partition (default: the cluster's)"},
    {SLURM(account, FIELD_TEXT), .help = "the account to charge (default: the user's)"},
    {SLURM(qos, FIELD_TEXT), .help = "the quality of service (default: the account's)"},
    {SLURM(cpus, FIELD_INTEGER), .fallback = "4", .min = 1, .max = 256,
     .help = "CPUs, and so threads, for each Slurm job"},
    {SLURM(memory_bytes, FIELD_INTEGER), .min = 0x1p24, .max = 0x1p53,
     .help = "memory for each (default: by --job-memory-bytes, or else the cluster's)"},
    {SLURM(seconds, FIELD_INTEGER), .min = 1, .max = 1e8,
     .help = "the time limit of each (default: by --job-seconds, or else the partition's)"},
    {SLURM(options, FIELD_TEXT),
     .help = "more for sbatch, as --slurm-options='--constraint=avx2 --nice=10'"},
    {SLURM(binary, FIELD_TEXT), .help = "this program's path on the nodes (default: as here)"},
    {SLURM(max_jobs, FIELD_INTEGER), .fallback = "16", .min = 1, .max = 1000,
     .help = "jobs on the cluster at once; an array counts as one"},
    {SLURM(max_parts, FIELD_INTEGER), .fallback = "16", .min = 1, .max = 1000,
     .help = "the most parts that an encode job splits into"},
    {SLURM(min_core_seconds, FIELD_INTEGER), .fallback = "60", .min = 0, .max = 1e9,
     .help = "jobs with less work than this stay local, and parts average at least this"},
    {SLURM(poll_seconds, FIELD_NUMBER), .fallback = "30", .min = 0.1, .max = 3600,
     .help = "the longest pause between two calls of squeue"},
    {SLURM(settle_seconds, FIELD_NUMBER), .fallback = "60", .min = 0, .max = 3600,
     .help = "how long a node's file, or a submitted job, may take to show"},
    {},
};

int64_t slurm_time_limit(const SlurmOptions *options, int64_t seconds_left) {
    bool is_shorter = options->seconds == FIELD_UNSET || seconds_left < options->seconds;
    return seconds_left != FIELD_UNSET && is_shorter ? seconds_left : options->seconds;
}
