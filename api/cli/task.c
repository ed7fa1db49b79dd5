// The child process in which the server runs each import and job.
#include "service/jobs/task.h"
#include "api/cli/command.h"

static bool run(const Arguments *arguments, Error *err) {
    return task_run_folder(arguments->files.items[0], STDOUT_FILENO, err);
}

const Command task_command = {
    .name = "task",
    .usage = "FOLDER",
    .about =
        "Runs FOLDER/" TASK_REQUEST_NAME " for a server, and writes FOLDER/" TASK_OUTCOME_NAME ".",
    .files = FILES_ONE,
    .run = run,
};
