#include "api/cli/command.h"
#include "api/cli/inputs.h"
#include "api/cli/local_job.h"
#include "service/jobs/spec.h"
#include "service/tasks/task.h"

// --width and --height are the sensor's in every command, so the grid's take a prefix.
static const FlagGroup encode_flags = {
    .title = "Encoding",
    .fields = encode_fields,
    .hidden = NAMES("type", "reuse", "recordings", "dataset"),
    .paths = NAMES("model"),
    .prefixed = NAMES("width", "height"),
    .prefix = "grid-",
};

static bool run(const Arguments *arguments, Error *err) {
    static const LocalJobType encode = {"encode", "encoding", "model", GRIDS_FILE_NAME,
                                        &encode_flags};
    return local_job_run(&encode, arguments, err);
}

const Command encode_command = {
    .name = "encode",
    .usage = "FILE...|FOLDER -o " GRIDS_FILE_NAME,
    .summary = "turn recordings into grids",
    .about = "Writes one grid for each window of the recordings, and prints the result as JSON.\n"
             "--model takes a built-in model's name or a checkpoint's path.",
    .files = FILES_MANY,
    .groups = {[OUTPUT_FLAGS] = &output_flags,
               [JOB_FLAGS] = &encode_flags,
               [IMPORT_FLAGS] = &dataset_flags},
    .run = run,
};
