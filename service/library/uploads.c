// Files on their way in: streamed to scratch, read by a child process, then published.
#include "service/library/internal.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <string.h>
#include <unistr.h>

#include "common/lock.h"
#include "common/text.h"
#include "service/jobs/child.h"

#define UPLOAD_FILE_NAME "upload"

// The disk is set to work after this many bytes, so that little is left for the last sync.
enum { WRITEBACK_BYTES = 8 << 20 };

struct Upload {
    Library *library;
    Scratch *scratch;
    char *path;
    int fd;
    gnutls_hash_hd_t hash;
    uint64_t bytes, written_back_bytes;
};

static bool check_size(const Library *library, uint64_t bytes, Error *err) {
    if (bytes > (uint64_t)library->options.max_upload_bytes)
        FAIL(err, ERR_TOO_LARGE,
             "the upload is over this server's limit of %" PRId64 " bytes (--max-upload-bytes)",
             library->options.max_upload_bytes);
    return true;
}

static bool check_room(const Library *library, uint64_t bytes, Error *err) {
    uint64_t free_bytes = file_free_space(library->store->path);
    if (bytes > free_bytes)
        FAIL(err, ERR_NO_SPACE,
             "the server's disk has no room for the upload (%" PRIu64
             " bytes are free); delete recordings or jobs",
             free_bytes);
    return true;
}

Upload *upload_begin(Library *library, uint64_t declared_bytes, Error *err) {
    TRY(check_size(library, declared_bytes, err) && check_room(library, declared_bytes, err));
    AUTO(upload_free) Upload *upload = NEW(Upload, err);
    TRY(upload);
    *upload = (Upload){.library = library, .fd = -1};
    TRY(upload->scratch = scratch_create(library->store->blobs, err));
    TRY(upload->path = text_format(err, "%s/" UPLOAD_FILE_NAME, upload->scratch->path));
    upload->fd = open(upload->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (upload->fd < 0)
        FAIL_ERRNO(err, "cannot store the upload");
    if (gnutls_hash_init(&upload->hash, GNUTLS_DIG_SHA256) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return TAKE(upload);
}

bool upload_write(Upload *upload, const void *data, size_t size, Error *err) {
    TRY(check_size(upload->library, upload->bytes + size, err));
    TRY(file_write(upload->fd, data, size, "the upload", err));
    gnutls_hash(upload->hash, data, size);
    upload->bytes += size;
    uint64_t waiting = upload->bytes - upload->written_back_bytes;
    if (waiting < WRITEBACK_BYTES)
        return true;
    sync_file_range(upload->fd, (off_t)upload->written_back_bytes, (off_t)waiting,
                    SYNC_FILE_RANGE_WRITE);
    upload->written_back_bytes = upload->bytes;
    // An upload of unknown length stops short of the disk's last bytes, which the database needs.
    return check_room(upload->library, WRITEBACK_BYTES, err);
}

void upload_free(Upload *upload) {
    if (!upload)
        return;
    if (upload->hash)
        gnutls_hash_deinit(upload->hash, NULL);
    auto_close(&upload->fd);
    scratch_free(upload->scratch);
    free(upload->path);
    free(upload);
}

static Library *take_import_slot(Library *library, Error *err) {
    LOCKED(&library->mutex);
    while (library->free_import_slots == 0 && !library->stopping)
        pthread_cond_wait(&library->import_slot_freed, &library->mutex);
    if (library->stopping)
        FAIL(err, ERR_UNAVAILABLE, STOPPING_DETAIL);
    library->free_import_slots--;
    return library;
}

static void return_import_slot(Library *library) {
    LOCKED(&library->mutex);
    library->free_import_slots++;
    pthread_cond_signal(&library->import_slot_freed);
}
DEFINE_AUTO(Library, return_import_slot)

// Runs the task that reads an upload of `kind`, and returns its outcome.
static json_t *read_upload(Library *library, Upload *upload, Kind kind, const char *name,
                           const json_t *options, Error *err) {
    if (strlen(name) > MAX_NAME_BYTES || u8_check((const uint8_t *)name, strlen(name)))
        FAIL(err, ERR_INVALID, "name must be UTF-8 text of at most %d bytes", MAX_NAME_BYTES);
    static const char *const tasks[KIND_COUNT] = {[KIND_RECORDING] = "import",
                                                  [KIND_DATASET] = "import_dataset",
                                                  [KIND_MODEL] = "import_model"};
    json_auto_t *request = json_pack("{ss so s{ss ss}}", "task", tasks[kind], "spec",
                                     options ? json_deep_copy(options) : json_object(), "inputs",
                                     "file", upload->path, "name", name);
    AUTO(return_import_slot) Library *slot = take_import_slot(library, err);
    TRY(slot);
    AUTO(child_free) Child *child = child_start(upload->scratch->path, request, err);
    TRY(child);
    // An original that is kept is synced while the child reads it.
    if (kind != KIND_MODEL && fdatasync(upload->fd) != 0)
        FAIL_ERRNO(err, "cannot sync the upload");
    json_t *outcome = child_finish(child, (Progress){0}, library->stop_fd, err);
    if (!outcome && err->code == ERR_CRASHED)
        FAIL(err, ERR_UNREADABLE, "the file could not be read, and is probably damaged: %s",
             err->detail);
    return outcome;
}

// Stores `files` as the object's blob and, for a recording, its event file.
static json_t *publish(Upload *upload, Kind kind, json_t *document, const char *const *files,
                       size_t count, Error *err) {
    Scratch *scratch = upload->scratch;
    NewObject object = {kind, document, scratch->blob_names[0], scratch->blob_names[1]};
    TRY(document && scratch_store(scratch, files, count, err) &&
        catalogue_add(upload->library->store->database, &object, err));
    // Now, so that no scratch folder speaks for the blobs of an object that has been acknowledged.
    scratch_free(TAKE(upload->scratch));
    return json_incref(document);
}

static const char *name_or_default(const char *name, Kind kind) {
    return name && name[0] ? name : kind_noun(kind);
}

json_t *library_add_events(Library *library, Kind kind, Upload *upload, const char *name,
                           const json_t *options, Error *err) {
    name = name_or_default(name, kind);
    json_auto_t *outcome = read_upload(library, upload, kind, name, options, err);
    TRY(outcome);
    unsigned char digest[32];
    char sha256[SHA256_HEX_SIZE];
    gnutls_hash_output(upload->hash, digest);
    sha256_to_hex(sha256, digest);
    json_auto_t *file = json_pack("{sI ss}", "bytes", (json_int_t)upload->bytes, "sha256", sha256);
    json_auto_t *document =
        events_document(kind, name, json_object_get(outcome, "result"), file, err);
    const char *files[] = {UPLOAD_FILE_NAME, EVENT_FILE_NAME};
    return publish(upload, kind, document, files, COUNT_OF(files), err);
}

json_t *library_add_model(Library *library, Upload *upload, const char *name, Error *err) {
    name = name_or_default(name, KIND_MODEL);
    json_auto_t *outcome = read_upload(library, upload, KIND_MODEL, name, NULL, err);
    TRY(outcome);
    json_auto_t *model =
        model_document((ModelOrigin){.name = name}, json_object_get(outcome, "model"),
                       json_array_get(json_object_get(outcome, "files"), 0), err);
    return publish(upload, KIND_MODEL, model, (const char *[]){MODEL_FILE_NAME}, 1, err);
}
