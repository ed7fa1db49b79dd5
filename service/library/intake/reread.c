// A stored recording, read again with other options.
#include "service/library/internal.h"

#include "common/json.h"

static json_t *reread(const Caller *caller, const json_t *original, const char *name,
                      const json_t *options, Error *err) {
    const Store *store = caller->library->store;
    const char *id = json_text_at(original, "id");
    json_auto_t *place = locate(caller, KIND_RECORDING, id, err);
    TRY(place);
    AUTO(free) char *path = blobs_path(store->blobs, json_text_at(place, "blob"), err);
    AUTO(scratch_free) Scratch *scratch = scratch_create(store->blobs, err);
    TRY(path && scratch);
    // Under the original's name, whose extension may be what tells the format.
    json_auto_t *inputs =
        json_pack("{ss ss}", "file", path, "name", json_text_at(original, "name"));
    Import import = {.task = "import",
                     .spec = options,
                     .inputs = inputs,
                     .folder = scratch->path,
                     .input_bytes = (uint64_t)json_integer_value(json_object_get(place, "bytes"))};
    json_auto_t *outcome = run_import(caller, &import, err);
    TRY(outcome);
    json_auto_t *recording =
        recording_document(name, json_object_get(outcome, "result"), options, place, err);
    NewObject object = {.kind = KIND_RECORDING,
                        .creator = creator_of(caller),
                        .document = recording,
                        .blob = json_text_at(place, "blob"),
                        .events_blob = scratch->blob_names[0],
                        .blob_owner = id};
    TRY(recording && scratch_store(scratch, (const char *[]){EVENT_FILE_NAME}, 1, err) &&
        catalogue_add(store->database, &object, err));
    return TAKE(recording);
}

json_t *library_reread(const Caller *caller, const char *id, const char *name,
                       const json_t *options, Error *err) {
    json_auto_t *original = library_get(caller, KIND_RECORDING, id, err);
    TRY(original);
    json_auto_t *merged = json_made(json_copy(json_object_get(original, "options")), err);
    TRY(merged);
    json_object_update(merged, (json_t *)options);
    json_t *recording =
        reread(caller, original, name ? name : json_text_at(original, "name"), merged, err);
    if (!recording)
        blame_deletion(caller, KIND_RECORDING, id, err);
    return recording;
}
