// Files on their way in: streamed to scratch, read by a child process, then published.
#include "service/library/intake/incoming.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistr.h>

#include "common/json.h"
#include "common/lock.h"
#include "common/text.h"
#include "storage/hasher.h"

#define UPLOAD_FILE_NAME "upload"

struct Upload {
    const Caller *caller;
    Library *library;
    Scratch *scratch;
    char *path;
    int fd;
    Hasher *hasher;
    uint64_t bytes, written_back_bytes;
    Claim claim;
    bool only_hashed; // its Idempotency-Key has made an object already
    Hold *hold;       // of the resumable upload that it adopted, or null
    json_t *adopted;  // that upload
};

// With a place for its file, but no file yet.
static Upload *upload_create(const Caller *caller, Error *err) {
    AUTO(upload_free) Upload *upload = NEW(Upload, err);
    TRY(upload);
    *upload = (Upload){.caller = caller, .library = caller->library, .fd = -1};
    TRY(upload->scratch = scratch_create(caller->library->store->blobs, err));
    TRY(upload->path = text_format(err, "%s/" UPLOAD_FILE_NAME, upload->scratch->path));
    TRY(upload->hasher = hasher_create(err));
    return TAKE(upload);
}

// The request has no fingerprint yet, so a key that is known shows as one that is reused.
static bool key_is_known(const Caller *caller) {
    Error cause;
    TRY(caller->key);
    json_auto_t *earlier = library_find_earlier(caller, &cause);
    return !earlier && cause.code == ERR_KEY_REUSED;
}

Upload *upload_begin(const Caller *caller, uint64_t declared_bytes, Error *err) {
    TRY(check_upload_size(caller->library, declared_bytes, err));
    AUTO(upload_free) Upload *upload = upload_create(caller, err);
    TRY(upload);
    // So a retry is answered even if the first try has used up the quota or the disk.
    upload->only_hashed = key_is_known(caller);
    if (upload->only_hashed)
        return TAKE(upload);
    TRY(claim_quota(caller, &upload->claim, declared_bytes, err) &&
        check_upload_room(caller->library, declared_bytes, err));
    upload->fd = open(upload->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (upload->fd < 0)
        FAIL_ERRNO(err, "cannot store the upload");
    return TAKE(upload);
}

bool upload_write(Upload *upload, const void *data, size_t size, Error *err) {
    Library *library = upload->library;
    upload->bytes += size;
    TRY(check_upload_size(library, upload->bytes, err) &&
        hasher_add(upload->hasher, data, size, err));
    return upload->only_hashed ||
           (claim_quota(upload->caller, &upload->claim, upload->bytes, err) &&
            file_write(upload->fd, data, size, "the upload", err) &&
            write_back(library, upload->fd, upload->bytes, &upload->written_back_bytes, err));
}

// By a second link, so that the resumable upload stays whole until the object is committed.
static bool link_finished(Upload *upload, Error *err) {
    Hold *hold = upload->hold;
    LOCKED(&hold->mutex);
    TRY(upload->adopted = hold_describe(hold, err));
    const json_t *offset = json_object_get(upload->adopted, "offset");
    const json_t *length = json_object_get(upload->adopted, "length");
    upload->bytes = (uint64_t)json_integer_value(offset);
    if (!json_equal(offset, length))
        FAIL(err, ERR_CONFLICT, "upload %s is not finished: it is at offset %" PRIu64 "; send %s",
             hold->id, upload->bytes,
             json_is_null(length) ? "its Upload-Length and any other bytes" : "the other bytes");
    AUTO(free) char *path = partial_path(upload->library->store, hold->id, err);
    TRY(path);
    if (link(path, upload->path) != 0 || (upload->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        FAIL_ERRNO(err, "cannot open the upload");
    return true;
}

Upload *upload_adopt(const Caller *caller, const char *id, Error *err) {
    AUTO(upload_free) Upload *upload = upload_create(caller, err);
    TRY(upload && (upload->hold = hold_take(caller, id, err)) && link_finished(upload, err));
    TRY(hasher_start_file(upload->hasher, upload->fd, upload->bytes, err));
    return TAKE(upload);
}

const char *upload_name(const Upload *upload) {
    return json_text_at(upload->adopted, "name");
}

bool upload_sha256(Upload *upload, char sha256[SHA256_HEX_SIZE], Error *err) {
    return hasher_finish(upload->hasher, sha256, err);
}

void upload_free(Upload *upload) {
    if (!upload)
        return;
    hasher_free(upload->hasher);
    auto_close(&upload->fd);
    scratch_free(upload->scratch);
    claim_release(&upload->claim);
    hold_release(upload->hold);
    json_decref(upload->adopted);
    free(upload->path);
    free(upload);
}

const char *settle_name(const char *name, Kind kind, Error *err) {
    if (!name || !*name)
        return kind_noun(kind);
    if (strlen(name) > MAX_NAME_BYTES || u8_check((const uint8_t *)name, strlen(name)))
        FAIL(err, ERR_INVALID, "\"name\" must be UTF-8 text of 1 to %d bytes", MAX_NAME_BYTES);
    return name;
}

static bool release_adopted(Connection *writer, void *hold, Error *err) {
    return !hold || partial_release(writer, ((Hold *)hold)->id, err);
}

// Stores `files` as the object's blob and any event file.
static json_t *publish(Upload *upload, Kind kind, json_t *document, const char *const *files,
                       size_t count, Error *err) {
    Scratch *scratch = upload->scratch;
    NewObject object = {.kind = kind,
                        .creator = creator_of(upload->caller),
                        .document = document,
                        .blob = scratch->blob_names[0],
                        .events_blob = scratch->blob_names[1],
                        .with = {release_adopted, upload->hold}};
    TRY(document && scratch_store(scratch, files, count, err) &&
        catalogue_add(upload->library->store->database, &object, err));
    // Now, so that no scratch folder speaks for the blobs of an object that has been acknowledged.
    scratch_free(TAKE(upload->scratch));
    claim_release(&upload->claim);
    Error left_for_janitor;
    if (upload->hold)
        partial_collect(upload->library->store, upload->hold->id, &left_for_janitor);
    return json_incref(document);
}

static json_t *read_upload(const Upload *upload, Import *import, Error *err) {
    if (upload->only_hashed)
        FAIL(err, ERR_CONFLICT, "the Idempotency-Key expired during the upload; send it again");
    import->folder = upload->scratch->path;
    return run_import(upload->caller, import, err);
}

json_t *upload_add_events(Upload *upload, Kind kind, const char *name, Import import, Error *err) {
    import.unsynced_fd = &upload->fd;
    file_release_reserve(upload->fd);
    json_auto_t *outcome = read_upload(upload, &import, err);
    TRY(outcome);
    char sha256[SHA256_HEX_SIZE];
    TRY(upload_sha256(upload, sha256, err));
    json_auto_t *file = json_pack("{sI ss}", "bytes", (json_int_t)upload->bytes, "sha256", sha256);
    json_t *result = json_object_get(outcome, "result");
    json_auto_t *document = kind == KIND_DATASET
                                ? dataset_document(name, result, file, err)
                                : recording_document(name, result, import.spec, file, err);
    const char *files[] = {UPLOAD_FILE_NAME, EVENT_FILE_NAME};
    return publish(upload, kind, document, files, COUNT_OF(files), err);
}

json_t *library_add_events(Kind kind, Upload *upload, const char *name, const json_t *options,
                           Error *err) {
    TRY(name = settle_name(name, kind, err));
    json_auto_t *inputs = json_pack("{ss ss}", "file", upload->path, "name", name);
    Import import = {.task = kind == KIND_DATASET ? "import_dataset" : "import",
                     .spec = options,
                     .inputs = inputs,
                     .input_bytes = upload->bytes};
    return upload_add_events(upload, kind, name, import, err);
}

json_t *library_add_model(Upload *upload, const char *name, Error *err) {
    TRY(name = settle_name(name, KIND_MODEL, err));
    json_auto_t *inputs = json_pack("{ss}", "file", upload->path);
    Import import = {.task = "import_model", .inputs = inputs, .input_bytes = upload->bytes};
    json_auto_t *outcome = read_upload(upload, &import, err);
    TRY(outcome);
    json_auto_t *model =
        model_document((ModelOrigin){.name = name}, json_object_get(outcome, "model"),
                       json_array_get(json_object_get(outcome, "files"), 0), err);
    return publish(upload, KIND_MODEL, model, (const char *[]){MODEL_FILE_NAME}, 1, err);
}
