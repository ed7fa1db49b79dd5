// Reading, listing and deleting, for every kind of object.
#include "service/library/internal.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/log.h"
#include "common/text.h"

// `running` must be older than `job`: the feed drops its progress after the job has ended, so
// the other order could show a running job back at zero.
void show_progress(json_t *job, const json_t *running) {
    json_t *progress = json_object_get(running, json_text_at(job, "id"));
    if (progress && job_has_status(job, "running"))
        json_object_set(job, "progress", progress);
}

json_t *library_get(const Caller *caller, Kind kind, const char *id, Error *err) {
    const Library *library = caller->library;
    json_auto_t *running = kind == KIND_JOB ? feed_progress(library->feed) : nullptr;
    json_t *object = catalogue_get(library->store->database, viewer_of(caller), kind, id, err);
    show_progress(object, running);
    return object;
}

uint64_t library_version(Library *library) {
    uint64_t writes = database_writes(library->store->database);
    return writes % 2 ? VERSION_CHANGING : writes + feed_progress_changes(library->feed);
}

static const char *const statuses[] = {"queued", "running",   "succeeded",
                                       "failed", "cancelled", nullptr};
static const char *const types[] = {"train", "encode", nullptr};

// The catalogue takes a choice by its text.
typedef struct {
    ListQuery query; // first, so that its offsets hold
    int status, type;
} ListOptions;

#define OBJECT_FIELDS PAGE_FIELDS, FILTER(owner, "only those of this user")
#define SHA256_FILTER FILTER(sha256, "only those whose content has this SHA-256")

static const Field file_fields[] = {OBJECT_FIELDS, SHA256_FILTER, {}};
static const Field artifact_fields[] = {
    OBJECT_FIELDS, SHA256_FILTER, FILTER(job, "only those of this job"), {}};
static const Field job_fields[] = {
    OBJECT_FIELDS,
    {FIELD(ListOptions, status, FIELD_CHOICE), .choices = statuses, .help = "only in this state"},
    {FIELD(ListOptions, type, FIELD_CHOICE), .choices = types, .help = "only of this type"},
    FILTER(recording, "only those that read this recording"),
    FILTER(dataset, "only those that read this dataset"),
    FILTER(model, "only those that use or made this model"),
    {},
};

const Field *library_list_fields(Kind kind) {
    return kind == KIND_JOB ? job_fields : kind == KIND_ARTIFACT ? artifact_fields : file_fields;
}

json_t *library_list(const Caller *caller, Kind kind, const json_t *query, Error *err) {
    ListOptions options = {};
    json_auto_t *parsed = fields_parse(&options, library_list_fields(kind), query, err);
    TRY(parsed);
    options.query.status = json_text_at(parsed, "status");
    options.query.type = json_text_at(parsed, "type");
    const Library *library = caller->library;
    json_auto_t *running = kind == KIND_JOB ? feed_progress(library->feed) : nullptr;
    json_t *page =
        catalogue_list(library->store->database, viewer_of(caller), kind, &options.query, err);
    const json_t *items = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        show_progress(json_array_get(items, i), running);
    return page;
}

bool library_delete(const Caller *caller, Kind kind, const char *id, Error *err) {
    const Library *library = caller->library;
    json_auto_t *object = get_to_change(caller, kind, id, err);
    TRY(object);
    TRY(kind == KIND_JOB
            ? job_delete(caller, id, err)
            : catalogue_delete(library->store->database, viewer_of(caller), kind, id, err));
    // The object is gone either way. The next deletion or start tries its files again.
    if (!blobs_collect(library->store->blobs, err))
        log_entry(LOG_LEVEL_ERROR, "cannot remove a deleted object's files",
                  json_pack("{ss so}", "id", id, "detail", log_text(err->detail)));
    return true;
}

typedef struct {
    bool shared;
} Update;

static const Field update_fields[] = {
    {FIELD(Update, shared, FIELD_BOOL), .help = "whether every user may read and use it"},
    {},
};

json_t *library_update(const Caller *caller, Kind kind, const char *id, const json_t *changes,
                       Error *err) {
    json_auto_t *object = get_to_change(caller, kind, id, err);
    TRY(object);
    Update update = {};
    json_auto_t *parsed = fields_parse(&update, update_fields, changes, err);
    TRY(parsed);
    if (json_object_get(changes, "shared"))
        TRY(kind == KIND_JOB
                ? job_share(caller, id, update.shared, err)
                : catalogue_share(caller->library->store->database, kind, id, update.shared, err));
    return library_get(caller, kind, id, err);
}

json_t *locate(const Caller *caller, Kind kind, const char *id, Error *err) {
    return catalogue_locate(caller->library->store->database, viewer_of(caller), kind, id, err);
}

char *events_path(const Caller *caller, Kind kind, const char *id, Error *err) {
    json_auto_t *place = locate(caller, kind, id, err);
    TRY(place);
    return blobs_path(caller->library->store->blobs, json_text_at(place, "events_blob"), err);
}

void blame_deletion(const Caller *caller, Kind kind, const char *id, Error *err) {
    json_decref(locate(caller, kind, id, err));
}

json_t *task_file(const Caller *caller, Kind kind, const char *id, Error *err) {
    json_auto_t *place = locate(caller, kind, id, err);
    TRY(place);
    const char *blob = json_text_at(place, "events_blob") ?: json_text_at(place, "blob");
    AUTO(free) char *path = blobs_path(caller->library->store->blobs, blob, err);
    TRY(path);
    return json_made(json_pack("{ss ss}", "file", path, "name", json_text_at(place, "name")), err);
}

bool library_open_content(const Caller *caller, Content *content, Kind kind, const char *id,
                          Error *err) {
    json_auto_t *place = locate(caller, kind, id, err);
    TRY(place);
    AUTO(free) char *path =
        blobs_path(caller->library->store->blobs, json_text_at(place, "blob"), err);
    TRY(path);
    content->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (content->fd < 0) {
        error_set_errno(err, "cannot open the file of %s %s", kind_noun(kind), id);
        LEAVE_AFTER(blame_deletion(caller, kind, id, err));
    }
    content->bytes = (uint64_t)json_integer_value(json_object_get(place, "bytes"));
    snprintf(content->sha256, sizeof content->sha256, "%s", json_text_at(place, "sha256"));
    const char *name = json_text_at(place, "name");
    // A model is named after its job, but the programs that open it go by the extension.
    bool bare = kind == KIND_MODEL && fnmatch("*.h5", name, 0) != 0 &&
                strlen(name) + strlen(".h5") <= MAX_NAME_BYTES;
    snprintf(content->name, sizeof content->name, "%s%s", name, bare ? ".h5" : "");
    return true;
}

Export *library_open_events(const Caller *caller, Content *content, const char *id,
                            const json_t *query, Error *err) {
    ExportRange range;
    TRY(export_parse_range(&range, query, err));
    json_auto_t *place = locate(caller, KIND_RECORDING, id, err);
    TRY(place);
    const char *blob = json_text_at(place, "events_blob"), *name = json_text_at(place, "name");
    AUTO(free) char *path = blobs_path(caller->library->store->blobs, blob, err);
    TRY(path);
    AUTO(export_close) Export *export = export_open(path, range, err);
    if (!export)
        LEAVE_AFTER(blame_deletion(caller, KIND_RECORDING, id, err));
    *content = (Content){.fd = -1, .bytes = export->bytes};
    // Not the upload's own name, which may end in .npy too.
    const char *dot = strrchr(name, '.');
    int stem = (int)(dot ? (size_t)(dot - name) : strlen(name));
    if (snprintf(content->name, sizeof content->name, "%.*s.events.npy", stem, name) >
        MAX_NAME_BYTES)
        strcpy(content->name, "events.npy");
    AUTO(free) char *key =
        text_format(err, "%s %" PRIu64 " %" PRIu64, id, export->first, export->events);
    TRY(key && sha256_of(content->sha256, key, strlen(key), err));
    return TAKE(export);
}
