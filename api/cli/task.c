// The child process in which the server runs each import and job.
#include "service/tasks/task.h"
#include "api/cli/command.h"

typedef struct {
    int64_t part;
} Options;

static const Field fields[] = {
    {FIELD(Options, part, FIELD_INTEGER), .min = 0, .max = INT32_MAX,
     .help = "run this part of a split task, from 0, in FOLDER/part-N; without it, join the parts"},
    {},
};

static const FlagGroup flags = {.title = "Split tasks", .fields = fields};

static bool run(const Arguments *arguments, Error *err) {
    Options options;
    json_auto_t *parsed = fields_parse(&options, fields, arguments->values[0], err);
    if (!parsed)
        LEAVE_AFTER(flags_reword(&flags, err));
    int64_t part = options.part == FIELD_UNSET ? WHOLE_TASK : options.part;
    return task_run_folder(arguments->files.items[0], part, STDOUT_FILENO, err);
}

const Command task_command = {
    .name = "task",
    .usage = "FOLDER",
    .about =
        "Runs FOLDER/" TASK_REQUEST_NAME " for a server, and writes FOLDER/" TASK_OUTCOME_NAME ".",
    .files = FILES_ONE,
    .groups = {&flags},
    .run = run,
};
