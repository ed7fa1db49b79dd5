// The database is read in one short snapshot, and the files after it. A server may have moved on
// meanwhile, so a file that looks wrong is a fault only if the database still says the same of it.
#include "service/admin/check_parts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/json.h"
#include "common/lock.h"
#include "common/text.h"
#include "common/threads.h"
#include "storage/files.h"

#define HASHED(table, noun)                                                                        \
    "SELECT blob, document ->> 'bytes' AS bytes, sha256, '" noun " ' || id AS object FROM " table
#define EVENTS(table, noun)                                                                        \
    "SELECT events_blob, 8 * (document ->> 'events'), NULL, json_array('" noun " ' || id),"        \
    " json_remove(document, '$.skipped', '$.warnings', '$.options') FROM " table

// Each file once, with its "sha256" or, for an event file, its object's "document". The largest
// come first, so that the threads end together.
// clang-format off
static const char list_files[] =
    "SELECT json_object('blob', blob, 'bytes', bytes, 'sha256', sha256, 'objects', json(objects),"
    " 'document', json(document)) FROM"
    " (SELECT blob, bytes, sha256, json_group_array(object) AS objects, NULL AS document FROM ("
    HASHED("recordings", "recording") " UNION ALL " HASHED("datasets", "dataset") " UNION ALL "
    HASHED("models", "model") " UNION ALL " HASHED("artifacts", "artifact")
    ") GROUP BY blob, bytes, sha256"
    " UNION ALL " EVENTS("recordings", "recording") " UNION ALL " EVENTS("datasets", "dataset")
    ") ORDER BY bytes DESC";
// clang-format on

typedef struct {
    Check *check;
    const Store *store;
    const json_t *files;
    atomic_size_t next;
    pthread_mutex_t mutex; // guards `check`
    double done_bytes, total_bytes;
} Reading;

void check_report(Check *check, const char *format, ...) {
    char line[2 * sizeof(Error)];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    check->faults++;
    check->report(text_printable(line));
}

void check_report_stray(Check *check, const char *folder, const char *name) {
    // NFS keeps a deleted file under such a name while it is open.
    if (strncmp(name, ".nfs", strlen(".nfs")) != 0)
        check_report(check,
                     "%s/%s: nothing refers to it; restore a newer database if there is one, or "
                     "else move the file away",
                     folder, name);
}

static int64_t stated_bytes(const json_t *file) {
    return json_integer_value(json_object_get(file, "bytes"));
}

// A failure is the fault, as what follows the file's name in a sentence.
static bool verify(const char *path, const json_t *file, uint64_t *bytes, Error *err) {
    struct stat info;
    if (stat(path, &info) != 0) {
        if (errno == ENOENT)
            FAIL(err, ERR_NOT_FOUND, "is missing");
        FAIL_ERRNO(err, "cannot be read");
    }
    if (!S_ISREG(info.st_mode))
        FAIL(err, ERR_INTERNAL, "is not a file");
    *bytes = (uint64_t)info.st_size;
    const char *stated = json_text_at(file, "sha256");
    if (!stated)
        return check_event_file(path, json_object_get(file, "document"), err);
    if (info.st_size != stated_bytes(file))
        FAIL(err, ERR_INTERNAL, "has %" PRIu64 " bytes, not %" PRId64, *bytes, stated_bytes(file));
    char sha256[SHA256_HEX_SIZE];
    if (!file_sha256(sha256, bytes, path, err))
        FAIL(err, err->code, "is unreadable (%s)", err->detail);
    if (strcmp(sha256, stated) != 0)
        FAIL(err, ERR_INTERNAL, "has the SHA-256 %s, not %s", sha256, stated);
    return true;
}

static bool check_file(Reading *reading, const json_t *file, Error *err) {
    const char *blob = json_text_at(file, "blob");
    AUTO(free) char *path = text_format(err, "%s/" STORE_BLOBS "/%s", reading->store->path, blob);
    TRY(path);
    Error fault;
    uint64_t bytes = 0;
    bool faulty = false;
    TRY(verify(path, file, &bytes, &fault) ||
        database_has_row(reading->store->database, "SELECT 1 FROM used_blobs WHERE blob = ?1",
                         PARAMETERS(blob), &faulty, err));
    LOCKED(&reading->mutex);
    Check *check = reading->check;
    const json_t *objects = json_object_get(file, "objects");
    for (size_t i = 0; faulty && i < json_array_size(objects); i++)
        check_report(check,
                     "%s: " STORE_BLOBS "/%s %s; copy it from a backup, or delete the object",
                     json_string_value(json_array_get(objects, i)), blob, fault.detail);
    check->files++;
    check->bytes += bytes;
    reading->done_bytes += (double)stated_bytes(file);
    check->progress(reading->done_bytes / MAX(reading->total_bytes, 1));
    return true;
}

static bool check_some_files(void *context, Error *err) {
    Reading *reading = context;
    for (const json_t *file; (file = json_array_get(reading->files, reading->next++));)
        TRY(check_file(reading, file, err));
    return true;
}

static bool check_files(Check *check, const Store *store, const json_t *files, Error *err) {
    Reading reading = {
        .check = check, .store = store, .files = files, .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < json_array_size(files); i++)
        reading.total_bytes += (double)stated_bytes(json_array_get(files, i));
    return threads_run(check->threads, check_some_files, &reading, err);
}

// A blob is vouched for by its scratch folder, then by an object, then by released_blobs, and then
// it is gone. Each step overlaps the next, so asking in this order cannot miss it.
static bool check_stray(Check *check, const Store *store, const char *blob, Error *err) {
    static const char sql[] = "SELECT 1 FROM used_blobs WHERE blob = ?1"
                              " UNION ALL SELECT 1 FROM released_blobs WHERE blob = ?1";
    int stem = (int)strcspn(blob, ".");
    AUTO(free) char *scratch = text_format(err, STORE_SCRATCH "/%.*s", stem, blob);
    AUTO(free) char *path = text_format(err, STORE_BLOBS "/%s", blob);
    TRY(scratch && path);
    bool known = stem > 0 && faccessat(store->fd, scratch, F_OK, 0) == 0;
    TRY(known || database_has_row(store->database, sql, PARAMETERS(blob), &known, err));
    if (!known && faccessat(store->fd, path, F_OK, 0) == 0)
        check_report_stray(check, STORE_BLOBS, blob);
    return true;
}

static bool check_strays(Check *check, const Store *store, const json_t *files, Error *err) {
    AUTO(free) char *folder = text_format(err, "%s/" STORE_BLOBS, store->path);
    json_auto_t *used = json_made(json_object(), err);
    json_auto_t *names = folder ? file_list(folder, STORE_BLOBS, err) : nullptr;
    TRY(used && names);
    for (size_t i = 0; i < json_array_size(files); i++)
        json_object_set(used, json_text_at(json_array_get(files, i), "blob"), json_true());
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *blob = json_string_value(json_array_get(names, i));
        TRY(json_object_get(used, blob) || check_stray(check, store, blob, err));
    }
    return true;
}

// The files that the database names, or JSON's null if it cannot say.
static json_t *read_catalogue(Check *check, const Store *store, Error *err) {
    AUTO(database_release) Connection *snapshot = database_snapshot(store->database, err);
    bool readable;
    TRY(snapshot && check_catalogue(check, snapshot, &readable, err));
    return readable ? sql_values(snapshot, list_files, NO_PARAMETERS, err) : json_null();
}

bool check_store(Check *check, const Store *store, Error *err) {
    json_auto_t *files = read_catalogue(check, store, err);
    TRY(files);
    return json_is_null(files) ||
           (check_files(check, store, files, err) && check_strays(check, store, files, err) &&
            check_uploads(check, store, err));
}
