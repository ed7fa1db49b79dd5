#include "api/cli/command.h"
#include "api/cli/inputs.h"
#include "api/cli/local_job.h"
#include "service/jobs/spec.h"
#include "service/tasks/task.h"

static const FlagGroup train_flags = {
    .title = "Training",
    .fields = train_fields,
    .hidden = NAMES("type", "reuse", "recordings", "dataset"),
    .paths = NAMES("init_model"),
};

static bool run(const Arguments *arguments, Error *err) {
    static const LocalJobType train = {"train", "training", "init_model", MODEL_FILE_NAME,
                                       &train_flags};
    return local_job_run(&train, arguments, err);
}

const Command train_command = {
    .name = "train",
    .usage = "FILE...|FOLDER -o " MODEL_FILE_NAME,
    .summary = "train a model on recordings",
    .about =
        "Trains the autoencoder on the recordings, with no labels, and prints the result as JSON.\n"
        "--init-model takes a built-in model's name or a checkpoint's path.",
    .files = FILES_MANY,
    .groups = {[OUTPUT_FLAGS] = &output_flags,
               [JOB_FLAGS] = &train_flags,
               [IMPORT_FLAGS] = &dataset_flags},
    .run = run,
};
