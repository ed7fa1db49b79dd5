#include "api/cli/local_job.h"

#include <string.h>
#include <sys/stat.h>

#include "api/cli/console.h"
#include "api/cli/inputs.h"
#include "api/cli/workspace.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/threads.h"
#include "service/events/import.h"
#include "service/jobs/spec.h"
#include "service/tasks/checkpoint.h"
#include "storage/h5.h"

typedef struct {
    const char *output;
    int64_t threads;
} OutputOptions;

static const Field output_fields[] = {
    {FIELD(OutputOptions, output, FIELD_TEXT), .help = "the file to write; required"},
    {FIELD(OutputOptions, threads, FIELD_INTEGER), .min = 1, .max = MAX_THREADS,
     .help = "does not change the result (default: one for each core)"},
    {},
};

const FlagGroup output_flags = {
    .title = "Output", .fields = output_fields, .paths = NAMES("output")};

// A local file's id in the spec is its path, as text.
typedef struct {
    const LocalJobType *type;
    const Arguments *arguments;
    Workspace *workspace;
    json_t *paths;        // recording id -> the path as typed
    json_t *descriptions; // recording id -> its description, once it is imported
    json_t *event_files;  // recording id -> {"file", "name"}, likewise
    const char *model;    // as typed; null if no flag names one
    char *model_file;
    char *dataset_file; // the event file, if the input is a dataset
    // Files are read as the spec is resolved, so that its mistakes show before a long import. Their
    // errors are kept here, since they are whole already and speak of no field.
    Error read_error;
} LocalJob;

static void auto_local_job_release(LocalJob *job) {
    json_decref(job->paths);
    json_decref(job->descriptions);
    json_decref(job->event_files);
    free(job->model_file);
    free(job->dataset_file);
    workspace_free(job->workspace);
}

static bool import(LocalJob *job, const char *id, Error *err) {
    const char *path = json_string_value(json_object_get(job->paths, id));
    AUTO(free) char *folder =
        text_format(err, "%s/%zu", job->workspace->folder, json_object_size(job->descriptions));
    TRY(folder);
    if (mkdir(folder, 0700) != 0)
        FAIL_ERRNO(err, "cannot make a scratch folder");
    AUTO(free) char *events = text_format(err, "%s/" EVENT_FILE_NAME, folder);
    AUTO(free) char *held = events ? input_hold(path, folder, err) : nullptr;
    TRY(held);
    json_t *description =
        input_import(held, path, job->arguments->values[IMPORT_FLAGS], folder, err);
    TRY(description);
    json_object_set_new(job->descriptions, id, description);
    json_object_set_new(job->event_files, id,
                        json_pack("{s:o, s:s}", "file", json_string_nocheck(events), "name", id));
    return true;
}

static json_t *look_up_recording(void *context, const char *id, Error *err) {
    LocalJob *job = context;
    if (!json_object_get(job->descriptions, id) && !import(job, id, err))
        LEAVE_AFTER(job->read_error = *err);
    return json_incref(json_object_get(job->descriptions, id));
}

static char *look_up_dataset(void *context, const char *, Error *err) {
    LocalJob *job = context;
    const char *folder = job->workspace->folder;
    json_auto_t *description = input_import_dataset(
        job->arguments->files.items[0], job->arguments->values[IMPORT_FLAGS], folder, err);
    if (!description)
        LEAVE_AFTER(job->read_error = *err);
    TRY(job->dataset_file = text_format(err, "%s/" EVENT_FILE_NAME, folder));
    return text_format(err, "%s", job->dataset_file);
}

static json_t *describe_model(LocalJob *job, const char *name, Error *err) {
    TRY(job->model_file || (job->model_file = input_hold_model(name, job->workspace->folder, err)));
    json_t *description = checkpoint_describe(job->model_file, err);
    if (!description)
        FAIL_CONTEXT(err, "%.300s", name);
    return description;
}

static json_t *look_up_model(void *context, const char *id, Error *err) {
    LocalJob *job = context;
    json_t *description = describe_model(job, job->model ? job->model : id, err);
    if (!description)
        job->read_error = *err;
    return description;
}

static bool recognise_hdf5(bool *ours, const char *path) {
    Error ignored;
    AUTO(h5) hid_t file = H5I_INVALID_HID;
    TRY(h5_open(&file, path, &ignored));
    *ours = H5Aexists(file, "format_version") > 0;
    return true;
}

// Gives the file an id of its own, though another may look the same as text.
static bool add_recording(LocalJob *job, json_t *ids, const char *path, Error *err) {
    TRY(input_check(path, err) && workspace_protect(job->workspace, path, err));
    json_auto_t *text = path_as_text(path);
    json_t *id = json_incref(text);
    for (int n = 2; json_object_get(job->paths, json_string_value(id)); n++) {
        json_decref(id);
        id = json_sprintf("%s (%d)", json_string_value(text), n);
    }
    json_object_set_new(job->paths, json_string_value(id), json_string_nocheck(path));
    json_array_append_new(ids, id);
    return true;
}

// Whether a flag is given that only a dataset takes.
static bool has_dataset_flag(const Arguments *arguments) {
    const char *name;
    json_t *value;
    json_object_foreach(arguments->values[IMPORT_FLAGS], name, value) {
        if (!fields_find(import_fields, name))
            return true;
    }
    return json_object_get(arguments->values[JOB_FLAGS], "split") != nullptr;
}

static bool add_input(LocalJob *job, json_t *request, Error *err) {
    const Arguments *arguments = job->arguments;
    const char *first = arguments->files.items[0];
    if (has_dataset_flag(arguments) || (arguments->files.count == 1 && input_is_folder(first))) {
        if (arguments->files.count > 1)
            FAIL(err, ERR_INVALID, "a dataset is one folder or one archive");
        json_object_set_new(request, "dataset", path_as_text(first));
        return workspace_protect(job->workspace, first, err);
    }
    json_object_set_new(request, "recordings", json_array());
    for (size_t i = 0; i < arguments->files.count; i++)
        TRY(add_recording(job, json_object_get(request, "recordings"), arguments->files.items[i],
                          err));
    return true;
}

static json_t *resolve_spec(LocalJob *job, Error *err) {
    json_t *flags = job->arguments->values[JOB_FLAGS];
    json_auto_t *request = json_pack("{s:s}", "type", job->type->type);
    json_object_update(request, flags);
    TRY(add_input(job, request, err));
    if ((job->model = json_string_value(json_object_get(flags, job->type->model_field)))) {
        if (!is_builtin_model(job->model))
            TRY(input_check(job->model, err) && workspace_protect(job->workspace, job->model, err));
        json_object_set_new(request, job->type->model_field, path_as_text(job->model));
    }
    TRY(workspace_protect_recordings(job->workspace, recognise_hdf5, ".h5", err));
    json_t *spec =
        job_spec_resolve(request, &(Lookup){look_up_recording, look_up_model, job, look_up_dataset},
                         &(int64_t){}, err);
    if (!spec && *job->read_error.detail)
        *err = job->read_error;
    else if (!spec)
        flags_reword(job->type->flags, err);
    return spec;
}

static json_t *run_task(const LocalJob *job, json_t *spec, int64_t threads, Error *err) {
    json_t *recordings = json_array(), *id;
    size_t i;
    json_array_foreach(json_object_get(spec, "recordings"), i, id) {
        json_array_append(recordings, json_object_get(job->event_files, json_string_value(id)));
    }
    json_auto_t *request = json_pack(
        "{s:s, s:O, s:{s:o, s:o*, s:o*}, s:I}", "task", job->type->type, "spec", spec, "inputs",
        "recordings", recordings, "model", json_string_nocheck(job->model_file), "dataset",
        json_string_nocheck(job->dataset_file), "threads", (json_int_t)threads);
    json_t *outcome =
        task_run(request, job->workspace->folder, console_start_bar(job->type->activity), err);
    if (!outcome)
        flags_reword(job->type->flags, err);
    return outcome;
}

static bool print_result(const json_t *outcome, const char *output, Error *err) {
    json_t *file = json_array_get(json_object_get(outcome, "files"), 0);
    json_auto_t *result =
        json_pack("{s:o, s:O, s:O}", "file", path_as_text(output), "bytes",
                  json_object_get(file, "bytes"), "sha256", json_object_get(file, "sha256"));
    json_object_update(result, json_object_get(outcome, "result"));
    return console_print_json(result, err);
}

bool local_job_run(const LocalJobType *type, const Arguments *arguments, Error *err) {
    OutputOptions options;
    json_auto_t *values =
        fields_parse(&options, output_fields, arguments->values[OUTPUT_FLAGS], err);
    TRY(values);
    if (!options.output)
        FAIL(err, ERR_INVALID, "name the file to write, as in -o %s", type->file);
    AUTO(local_job_release) LocalJob job = {.type = type,
                                            .arguments = arguments,
                                            .paths = json_object(),
                                            .descriptions = json_object(),
                                            .event_files = json_object()};
    TRY(job.workspace = workspace_create(options.output, err));
    json_auto_t *spec = resolve_spec(&job, err);
    TRY(spec);
    json_auto_t *outcome = run_task(
        &job, spec, options.threads == FIELD_UNSET ? threads_available() : options.threads, err);
    TRY(outcome && workspace_publish(job.workspace, type->file, err));
    return print_result(outcome, options.output, err);
}
