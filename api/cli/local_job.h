// Runs a train or an encode job on local files, through the tasks that the server's workers run.
#pragma once

#include "api/cli/flags.h"

// The order of such a command's flag groups.
enum { OUTPUT_FLAGS, JOB_FLAGS, IMPORT_FLAGS };
extern const FlagGroup output_flags;

typedef struct {
    const char *type;        // the job's, and its task's
    const char *activity;    // labels the progress bar
    const char *model_field; // the field of the spec that names a model to read
    const char *file;        // what the task writes
    const FlagGroup *flags;
} LocalJobType;

bool local_job_run(const LocalJobType *type, const Arguments *arguments, Error *err);
