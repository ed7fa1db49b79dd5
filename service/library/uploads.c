// Files on their way in: streamed to scratch, read by a child process, then published.
#include "service/library/internal.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <string.h>
#include <unistr.h>

#include "common/relay.h"
#include "common/text.h"

#define UPLOAD_FILE_NAME "upload"

// The disk is set to work after this many bytes, so that little is left for the last sync.
enum { WRITEBACK_BYTES = 8 << 20 };
enum { HASH_BUFFER_BYTES = 1 << 18 };

struct Upload {
    const Caller *caller;
    Library *library;
    Scratch *scratch;
    char *path;
    int fd;
    gnutls_hash_hd_t hash;
    Relay *hasher;                // hashing takes longer than receiving and writing together
    size_t unhashed;              // bytes in its buffer
    char sha256[SHA256_HEX_SIZE]; // empty until the hash is finished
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

static bool hash_buffer(void *hash, const void *data, size_t size, Error *err) {
    if (gnutls_hash(hash, data, size) != 0)
        FAIL(err, ERR_INTERNAL, "cannot hash the upload");
    return true;
}

static bool hash_more(Upload *upload, const char *data, size_t size, Error *err) {
    for (size_t done = 0, n; done < size; done += n) {
        n = MIN(size - done, HASH_BUFFER_BYTES - upload->unhashed);
        memcpy((char *)relay_buffer(upload->hasher) + upload->unhashed, data + done, n);
        upload->unhashed = (upload->unhashed + n) % HASH_BUFFER_BYTES;
        TRY(upload->unhashed > 0 || relay_send(upload->hasher, HASH_BUFFER_BYTES, err));
    }
    return true;
}

Upload *upload_begin(const Caller *caller, uint64_t declared_bytes, Error *err) {
    Library *library = caller->library;
    TRY(check_size(library, declared_bytes, err) && check_room(library, declared_bytes, err));
    AUTO(upload_free) Upload *upload = NEW(Upload, err);
    TRY(upload);
    *upload = (Upload){.caller = caller, .library = library, .fd = -1};
    TRY(upload->scratch = scratch_create(library->store->blobs, err));
    TRY(upload->path = text_format(err, "%s/" UPLOAD_FILE_NAME, upload->scratch->path));
    upload->fd = open(upload->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (upload->fd < 0)
        FAIL_ERRNO(err, "cannot store the upload");
    if (gnutls_hash_init(&upload->hash, GNUTLS_DIG_SHA256) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    TRY(upload->hasher = relay_create(hash_buffer, upload->hash, HASH_BUFFER_BYTES, err));
    relay_allow_thread(upload->hasher);
    return TAKE(upload);
}

bool upload_write(Upload *upload, const void *data, size_t size, Error *err) {
    TRY(check_size(upload->library, upload->bytes + size, err));
    TRY(file_write(upload->fd, data, size, "the upload", err));
    TRY(hash_more(upload, data, size, err));
    upload->bytes += size;
    uint64_t waiting = upload->bytes - upload->written_back_bytes;
    if (waiting < WRITEBACK_BYTES)
        return true;
    sync_file_range(upload->fd, (off_t)upload->written_back_bytes, (off_t)waiting,
                    SYNC_FILE_RANGE_WRITE);
    upload->written_back_bytes = upload->bytes;
    // An upload of unknown length stops short of the disk's last bytes, which the database needs.
    TRY(check_room(upload->library, WRITEBACK_BYTES, err));
    file_reserve(upload->fd, WRITEBACK_BYTES);
    return true;
}

bool upload_sha256(Upload *upload, char sha256[SHA256_HEX_SIZE], Error *err) {
    if (!upload->sha256[0]) {
        TRY(relay_send(upload->hasher, upload->unhashed, err) && relay_drain(upload->hasher, err));
        unsigned char digest[32];
        gnutls_hash_output(upload->hash, digest);
        sha256_to_hex(upload->sha256, digest);
    }
    memcpy(sha256, upload->sha256, SHA256_HEX_SIZE);
    return true;
}

void upload_free(Upload *upload) {
    if (!upload)
        return;
    relay_free(upload->hasher);
    if (upload->hash)
        gnutls_hash_deinit(upload->hash, NULL);
    auto_close(&upload->fd);
    scratch_free(upload->scratch);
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

// Stores `files` as the object's blob and any event file.
static json_t *publish(Upload *upload, Kind kind, json_t *document, const char *const *files,
                       size_t count, Error *err) {
    Scratch *scratch = upload->scratch;
    NewObject object = {.kind = kind,
                        .creator = creator_of(upload->caller),
                        .document = document,
                        .blob = scratch->blob_names[0],
                        .events_blob = scratch->blob_names[1]};
    TRY(document && scratch_store(scratch, files, count, err) &&
        catalogue_add(upload->library->store->database, &object, err));
    // Now, so that no scratch folder speaks for the blobs of an object that has been acknowledged.
    scratch_free(TAKE(upload->scratch));
    return json_incref(document);
}

json_t *upload_add_events(Upload *upload, Kind kind, const char *name, Import import, Error *err) {
    import.folder = upload->scratch->path;
    import.unsynced_fd = &upload->fd;
    file_release_reserve(upload->fd);
    json_auto_t *outcome = run_import(upload->library, &import, err);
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
    Import import = {.task = "import_model",
                     .folder = upload->scratch->path,
                     .inputs = inputs,
                     .input_bytes = upload->bytes};
    json_auto_t *outcome = run_import(upload->library, &import, err);
    TRY(outcome);
    json_auto_t *model =
        model_document((ModelOrigin){.name = name}, json_object_get(outcome, "model"),
                       json_array_get(json_object_get(outcome, "files"), 0), err);
    return publish(upload, KIND_MODEL, model, (const char *[]){MODEL_FILE_NAME}, 1, err);
}
