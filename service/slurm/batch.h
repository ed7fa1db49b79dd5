// One job on the cluster: a Slurm job for each of its parts, submitted again until it has an
// outcome.
//
// Its record says which submission each part belongs to. That is saved before sbatch runs, and is
// in the Slurm job's name, so whoever has the record finds the jobs again.
#pragma once

#include "common/memory.h"
#include "service/slurm/options.h"
#include "service/slurm/poller.h"
#include "service/tasks/task.h"

typedef struct SlurmBatch SlurmBatch;

typedef struct {
    const SlurmOptions *options;
    Poller *poller;
    int shutdown_fd; // readable once the server stops
    const char *job_id, *folder;

    void *context; // of these three
    bool (*save)(void *context, const json_t *record, Error *err);
    void (*show)(void *context, const json_t *place); // as the API's `slurm`, when that changes
    void (*report)(void *context, const json_t *progress);
} BatchSetup;

// `request` is the task's. Nothing is submitted or saved yet.
SlurmBatch *slurm_batch_create(const BatchSetup *setup, const json_t *request, size_t parts,
                               Error *err);
SlurmBatch *slurm_batch_restore(const BatchSetup *setup, const json_t *record, Error *err);
// Leaves its Slurm jobs as they are.
void slurm_batch_free(SlurmBatch *batch);
DEFINE_AUTO(SlurmBatch, slurm_batch_free)

typedef enum {
    BATCH_DONE,
    BATCH_FAILED,   // or stopped, as soon as `stop_fd` is readable
    BATCH_OVERDUE,  // it has run for the request's limits.wall_seconds
    BATCH_STRANDED, // its request is lost, or it needs an sbatch that the options do not allow
} BatchEnd;

BatchEnd slurm_batch_run(SlurmBatch *batch, int stop_fd, Error *err);
// As it was submitted; borrowed. Null if it is lost.
const json_t *slurm_batch_request(const SlurmBatch *batch);
// After BATCH_DONE, puts the results where a local task would have: the parts, ready to be joined,
// or else the files of `*outcome`, which is null for parts. May be repeated.
bool slurm_batch_collect(const SlurmBatch *batch, json_t **outcome, Error *err);

// Cancels all that Slurm has of it, and waits until that has ended. False if the server stops
// first.
bool slurm_batch_wind_up(SlurmBatch *batch);
