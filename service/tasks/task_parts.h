// What the tasks of task.h share. Each is a function that writes its file and returns its result.
#pragma once

#include "service/jobs/spec.h"
#include "service/tasks/task.h"

typedef struct {
    const json_t *spec, *inputs;
    const char *folder;
    const char *output; // the path of the file to write
    int threads;
    Progress progress;
    double report_interval_s;
    bool resumable;
    size_t parts;         // into which an encode task is split (split.h); else 0 or 1
    int64_t part;         // the one to run, or WHOLE_TASK
    const json_t *limits; // may be null
    json_t *resumed;   // the progress that an earlier try had saved, or null; task_run() frees it
    double reported_s; // when progress was last reported
    double fraction_before; // taken by earlier steps; a reported fraction is one of the rest
    DenoiseCounts denoised; // by the last task_denoise()
} Task;

json_t *task_import(Task *task, Error *err);
json_t *task_import_dataset(Task *task, Error *err);
json_t *task_cut_dataset(Task *task, Error *err);
json_t *task_import_model(Task *task, Error *err);
json_t *task_simulate(Task *task, Error *err);
json_t *task_train(Task *task, Error *err);
json_t *task_encode(Task *task, Error *err);

// Whether it is time to report progress again; if so, the caller must.
bool task_report_due(Task *task);
// Of the whole task, for a fraction of what earlier steps have left.
double task_fraction(const Task *task, double fraction);
// Takes the reference.
void task_report(const Task *task, json_t *progress);

// Fails if an output of `bytes` is sure to pass limits.product_bytes.
bool task_check_product(const Task *task, uint64_t bytes, Error *err);
// From here on, limits.product_bytes holds for every file. So it comes after the working files.
bool task_limit_product(const Task *task, Error *err);

// The text of inputs[name], or null.
const char *task_input(const Task *task, const char *name);
// The recordings, or that split of the dataset, within the spec's time range.
ClipSet *task_open_clips(const Task *task, const JobSpec *spec, const char *split, Error *err);
// Filters the clips if `spec` says so, in that share of the progress that is left.
bool task_denoise(Task *task, ClipSet *clips, const DenoiseSpec *spec, double share, Error *err);
json_t *task_describe_denoising(const DenoiseCounts *counts);
