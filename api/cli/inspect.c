#include "api/cli/command.h"
#include "api/cli/console.h"
#include "api/cli/inputs.h"
#include "api/cli/workspace.h"
#include "common/text.h"
#include "service/tasks/checkpoint.h"
#include "storage/files.h"
#include "storage/h5.h"

// Null if the file has no such attribute.
static char *optional_text(hid_t file, const char *name) {
    Error ignored;
    return h5_read_text_attribute(file, name, "", &ignored);
}

static json_t *describe_grids(hid_t file, Error *err) {
    H5Shape grids, clips;
    TRY(h5_shape(&grids, file, "/grids", err) && h5_shape(&clips, file, "/clip_names", err));
    json_t *shape = json_array();
    for (int i = 0; i < grids.rank; i++)
        json_array_append_new(shape, json_integer((json_int_t)grids.size[i]));
    AUTO(free) char *model = optional_text(file, "model_sha256");
    AUTO(free) char *spec = optional_text(file, "spec");
    return json_pack("{so sI so? so?}", "shape", shape, "clips", (json_int_t)clips.size[0],
                     "model_sha256", json_string(model), "spec", json_loads(spec, 0, nullptr));
}

// Tells the kind from the content: whatever is not a file that we write is a recording.
static json_t *describe_content(const char **kind, const char *held, const char *name,
                                const json_t *options, const char *folder, Error *err) {
    AUTO(h5) hid_t file = H5I_INVALID_HID;
    H5Product product = h5_open(&file, held, err) ? h5_product(file) : H5_FOREIGN;
    bool is_grids = product == H5_GRIDS;
    if (product == H5_FOREIGN) {
        *kind = "recording";
        return input_import(held, name, options, folder, err);
    }
    *kind = is_grids ? "grids" : "model";
    json_t *description = is_grids ? describe_grids(file, err) : checkpoint_describe(held, err);
    if (!description)
        FAIL_CONTEXT(err, "%.300s", name);
    return description;
}

static json_t *describe(const char *name, const json_t *options, const char *folder, Error *err) {
    AUTO(free) char *held = input_hold_model(name, folder, err);
    TRY(held);
    const char *kind;
    json_auto_t *content = describe_content(&kind, held, name, options, folder, err);
    char sha256[SHA256_HEX_SIZE];
    uint64_t bytes;
    TRY(content && file_sha256(sha256, &bytes, held, err));
    json_t *description = json_pack("{so ss sI ss}", "name", path_as_text(name), "kind", kind,
                                    "bytes", (json_int_t)bytes, "sha256", sha256);
    json_object_update(description, content);
    return description;
}

// A file that cannot be read takes its place in the list as an error, and the rest are still read.
static bool print_list(const Arguments *arguments, const char *folder, Error *err) {
    json_auto_t *list = json_array();
    size_t failures = 0;
    for (size_t i = 0; i < arguments->files.count; i++) {
        const char *name = arguments->files.items[i];
        json_t *entry = describe(name, arguments->values[0], folder, err);
        if (!entry) {
            failures++;
            console_say("%s", err->detail);
            entry = json_pack("{so s{ss ss}}", "name", path_as_text(name), "error", "code",
                              error_name(err->code), "detail", text_printable(err->detail));
        }
        json_array_append_new(list, entry);
    }
    TRY(console_print_json(list, err));
    if (failures)
        FAIL(err, ERR_UNREADABLE, "%zu of %zu files could not be read", failures,
             arguments->files.count);
    return true;
}

static bool run(const Arguments *arguments, Error *err) {
    AUTO(workspace_free) Workspace *workspace = workspace_create(nullptr, err);
    TRY(workspace);
    if (arguments->files.count > 1)
        return print_list(arguments, workspace->folder, err);
    json_auto_t *description =
        describe(arguments->files.items[0], arguments->values[0], workspace->folder, err);
    return description && console_print_json(description, err);
}

const Command inspect_command = {
    .name = "inspect",
    .usage = "FILE...",
    .summary = "describe recordings, models and grids",
    .about =
        "Describes a recording, a model or a grids file as a JSON object, and several as a list.\n"
        "A built-in model's name can stand for a file.",
    .files = FILES_MANY,
    .groups = {&import_flags},
    .run = run,
};
