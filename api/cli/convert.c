#include <fnmatch.h>

#include "api/cli/command.h"
#include "api/cli/console.h"
#include "api/cli/inputs.h"
#include "api/cli/workspace.h"
#include "common/text.h"
#include "service/events/export.h"

#define NPY_NAME "events.npy"

typedef struct {
    const char *output;
} FileOptions;

static const Field file_fields[] = {
    {FIELD(FileOptions, output, FIELD_TEXT), .help = "the .npy file to write; required"},
    {},
};

enum { FILE_FLAGS, RANGE_FLAGS, READING_FLAGS };
static const FlagGroup file_flags = {
    .title = "Output", .fields = file_fields, .paths = NAMES("output")};
static const FlagGroup range_flags = {.title = "Time range", .fields = export_fields};

// Imports the recording into `folder`, and writes NPY_NAME there.
static json_t *convert(const char *input, const json_t *options, ExportRange range,
                       const char *folder, Error *err) {
    AUTO(free) char *held = input_hold(input, folder, err);
    json_auto_t *recording = held ? input_import(held, input, options, folder, err) : nullptr;
    TRY(recording);
    AUTO(free) char *events = text_format(err, "%s/" EVENT_FILE_NAME, folder);
    AUTO(free) char *npy = text_format(err, "%s/" NPY_NAME, folder);
    AUTO(export_close) Export *export = events && npy ? export_open(events, range, err) : nullptr;
    TRY(export && export_save(export, npy, err));
    return json_pack("{sI sI sO sO}", "bytes", (json_int_t)export->bytes, "events",
                     (json_int_t)export->events, "width", json_object_get(recording, "width"),
                     "height", json_object_get(recording, "height"));
}

static bool run(const Arguments *arguments, Error *err) {
    FileOptions file;
    json_auto_t *values = fields_parse(&file, file_fields, arguments->values[FILE_FLAGS], err);
    TRY(values);
    if (!file.output || fnmatch("*.npy", file.output, FNM_CASEFOLD) != 0)
        FAIL(err, ERR_INVALID, "name the .npy file to write, as in -o " NPY_NAME);
    ExportRange range;
    if (!export_parse_range(&range, arguments->values[RANGE_FLAGS], err))
        LEAVE_AFTER(flags_reword(&range_flags, err));
    const char *input = arguments->files.items[0];
    AUTO(workspace_free) Workspace *workspace = workspace_create(file.output, err);
    TRY(workspace && workspace_protect(workspace, input, err) &&
        workspace_protect_recordings(workspace, export_recognise, ".npy", err));
    json_auto_t *written =
        convert(input, arguments->values[READING_FLAGS], range, workspace->folder, err);
    TRY(written && workspace_publish(workspace, NPY_NAME, err));
    json_auto_t *result = json_pack("{so}", "file", path_as_text(file.output));
    json_object_update(result, written);
    return console_print_json(result, err);
}

const Command convert_command = {
    .name = "convert",
    .usage = "FILE -o " NPY_NAME,
    .summary = "write a recording's events as a NumPy array",
    .about = "Writes the events as a structured array with fields x, y, t (microseconds) and p,\n"
             "in time order, and prints their number and the sensor's size as JSON.",
    .files = FILES_ONE,
    .groups = {[FILE_FLAGS] = &file_flags,
               [RANGE_FLAGS] = &range_flags,
               [READING_FLAGS] = &import_flags},
    .run = run,
};
