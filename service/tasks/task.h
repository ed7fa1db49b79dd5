// A task turns a JSON request and input files into files in a folder of its own. It knows no
// database, so the same code runs in a worker's child process and behind the command line.
//
// A request is {"task", "spec", "inputs", "threads", "resumable", "limits", "parts",
// "report_seconds"}:
//
//   task            spec              inputs                                writes
//   import          import_fields     file, name                            events.evs
//   import_dataset  dataset_fields    file: an archive or a folder          events.evs
//   cut_dataset     items, max_bytes, recordings: {id: {file, name}}        events.evs
//                   room_bytes
//   import_model    {}                file                                  model.h5
//   simulate        simulator_fields                                        sample.raw
//   train           a resolved spec   recordings: [{file, name}], model?    model.h5
//   encode          a resolved spec   recordings: [{file, name}], model     grids.h5
//
// `file` and `model` are paths; a recording's `file` is its event file. In place of `recordings`, a
// job can have `dataset`, the path of one's event file. `threads` is optional, and defaults to all
// cores. A `resumable` train task keeps a checkpoint in its folder, and goes on from one that it
// finds there. `parts` splits an encode task (split.h). `report_seconds` is the least time between
// two reports of progress. The outcome is
//
//   {"result": {...}, "files": [{"name", "bytes", "sha256"}], "model": {...}}
//
// where `result` is a recording's description or a job's result, and `model` describes model.h5
// if the task wrote one. An event file has no `sha256`.
#pragma once

#include <jansson.h>

#include "common/error.h"

#define EVENT_FILE_NAME "events.evs"
#define MODEL_FILE_NAME "model.h5"
#define SAMPLE_FILE_NAME "sample.raw"
#define GRIDS_FILE_NAME "grids.h5"

// Takes {"fraction"}, by default at most twenty times a second, from one thread at a time. Training
// adds "epoch", "training_loss" and "validation_loss" once it has them; and after a resume
// "resumed_from_epoch" and "resumed_from_fraction". A resumable training also gives {"losses": part
// of a curve (curve.h)}, in reports of their own.
typedef struct {
    void (*report)(void *context, const json_t *progress);
    void *context;
} Progress;

// Runs the task in this process, and returns its outcome. It does not sync its files.
json_t *task_run(const json_t *request, const char *folder, Progress progress, Error *err);

#define TASK_REQUEST_NAME "request.json"
#define TASK_OUTCOME_NAME "outcome.json"
#define TASK_KEPT_PREFIX "kept-" // of the files that one try hands to the next
#define TASK_CHECKPOINT_NAME TASK_KEPT_PREFIX "checkpoint.h5"

enum { WHOLE_TASK = -1 }; // in place of a part's number

// `event-lstm task FOLDER`: runs FOLDER/request.json, with each progress object as a line on
// `progress_fd`. Syncs the task's files, then writes FOLDER/outcome.json: the outcome, or
// {"error": {"code", "detail"}}. Fails only if it cannot write that, and then gives the error as
// its last line of progress. Neither means a crash.
// If the request has "limits", the process runs under them (confine.h). Their "product_bytes"
// bounds a job's output alone: past it, the task fails with ERR_QUOTA or dies of SIGXFSZ.
// A part reads the same request, and does all else in a folder of its own, which it first clears.
bool task_run_folder(const char *folder, int64_t part, int progress_fd, Error *err);
// Fails with the error that an outcome holds, if any.
bool task_succeeded(json_t *outcome, Error *err);
// Between two tries: removes every file that is not to be kept. Folders, and so parts, stay.
bool task_clear_folder(const char *folder, Error *err);
