#include "storage/partial_uploads.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/text.h"
#include "storage/files.h"
#include "storage/retries.h"

#define FOLDER "%s/" FILES_UPLOADS
#define FOLDER_NOUN "the folder of uploads"
#define DOCUMENT                                                                                   \
    "json_object('id', id, 'name', name, 'owner', owner, 'offset', received, 'length', length,"    \
    " 'metadata', metadata, 'created_at', created_at, 'expires_at', expires_at)"
#define VISIBLE "(?1 IS NULL OR owner = ?1)"

char *partial_path(const Store *store, const char *id, Error *err) {
    return text_format(err, FOLDER "/%s", store->files, id);
}

static bool sync_folder(const Store *store, Error *err) {
    AUTO(free) char *folder = text_format(err, FOLDER, store->files);
    return folder && file_sync(folder, FOLDER_NOUN, err);
}

static bool fail_missing(const char *id, Error *err) {
    FAIL(err, ERR_NOT_FOUND,
         "there is no upload '%.100s'; one is gone once it has been used or has expired, and "
         "/v1/uploads lists the others",
         id);
}

static bool create_file(const Store *store, const char *path, Error *err) {
    AUTO(free) char *folder = text_format(err, FOLDER, store->files);
    TRY(folder && file_make_folder(folder, FOLDER_NOUN, err));
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot store the upload");
    return sync_folder(store, err);
}

static json_t *insert_row(const Store *store, const Creator *creator, const char *id,
                          const NewUpload *upload, int64_t expiry_seconds, Error *err) {
    static const char sql[] =
        "INSERT INTO uploads (id, owner, name, metadata, length, created_at, expires_at)"
        " SELECT ?1, ?2, ?3, ?4, nullif(?5 + 0, -1), ?6, ?7"
        " WHERE (SELECT count(*) FROM uploads WHERE owner = ?2) < ?8 + 0 RETURNING " DOCUMENT;
    AUTO(database_release) Connection *writer =
        database_write(store->database, COMMIT_DURABLE, err);
    TRY(writer && users_check_bytes(writer, creator, (uint64_t)MAX(upload->length, 0), err));
    char now[TIMESTAMP_SIZE], expiry[TIMESTAMP_SIZE];
    Parameters values =
        PARAMETERS(id, creator->user, upload->name, upload->metadata, SQL_INTEGER(upload->length),
                   clock_timestamp(now), clock_timestamp_in(expiry, expiry_seconds),
                   SQL_INTEGER(MAX_UPLOADS_PER_USER));
    json_auto_t *added = sql_value(writer, sql, values, err);
    if (json_is_null(added))
        FAIL(err, ERR_TOO_MANY,
             "you have %d uploads already; use or delete some of those that /v1/uploads lists",
             MAX_UPLOADS_PER_USER);
    TRY(added && retries_record(writer, creator, id, err) && database_commit(writer, err));
    return TAKE(added);
}

// The file comes first, since a row without one counts as lost. A crash may leave it, empty.
json_t *partial_add(const Store *store, const Creator *creator, const NewUpload *upload,
                    int64_t expiry_seconds, Error *err) {
    char id[ID_SIZE];
    TRY(id_generate(id, "upl_", err));
    AUTO(free) char *path = partial_path(store, id, err);
    TRY(path);
    json_t *added = create_file(store, path, err)
                        ? insert_row(store, creator, id, upload, expiry_seconds, err)
                        : nullptr;
    if (!added)
        unlink(path);
    return added;
}

bool partial_sweep_empty(const Store *store, Error *err) {
    AUTO(free) char *path = text_format(err, FOLDER, store->files);
    TRY(path);
    AUTO(closedir) DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat file;
        bool known;
        if (fstatat(dirfd(folder), entry->d_name, &file, 0) != 0 || file.st_size > 0)
            continue;
        TRY(database_has_row(store->database, "SELECT 1 FROM uploads WHERE id = ?1",
                             PARAMETERS(entry->d_name), &known, err));
        if (!known)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    return true;
}

json_t *partial_get(const Store *store, const char *viewer, const char *id, Error *err) {
    json_auto_t *upload = database_query(
        store->database, "SELECT " DOCUMENT " FROM uploads WHERE id = ?2 AND " VISIBLE,
        PARAMETERS(viewer, id), err);
    TRY(upload && (!json_is_null(upload) || fail_missing(id, err)));
    AUTO(free) char *path = partial_path(store, id, err);
    TRY(path);
    struct stat file;
    if (stat(path, &file) != 0) {
        if (errno != ENOENT)
            FAIL_ERRNO(err, "cannot find the upload's file");
        LEAVE_AFTER((void)(partial_delete(store, id, err) && fail_missing(id, err)));
    }
    // A copy of a running server's folder may have caught the file earlier than the row.
    json_t *offset = json_object_get(upload, "offset");
    json_integer_set(offset, MIN(json_integer_value(offset), file.st_size));
    return TAKE(upload);
}

static json_t *select_all(const Store *store, const char *sql, Parameters parameters, Error *err) {
    AUTO(database_release) Connection *reader = database_read(store->database, err);
    TRY(reader);
    return sql_values(reader, sql, parameters, err);
}

bool partial_forget_lost(const Store *store, const char *viewer, Error *err) {
    json_auto_t *ids = select_all(store, "SELECT json_quote(id) FROM uploads WHERE " VISIBLE,
                                  PARAMETERS(viewer), err);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_auto_t *upload =
            partial_get(store, viewer, json_string_value(json_array_get(ids, i)), err);
        TRY(upload || err->code == ERR_NOT_FOUND);
    }
    return ids != nullptr;
}

json_t *partial_list(const Store *store, const char *viewer, const ListQuery *query, Error *err) {
    static const char sql[] =
        "SELECT json_quote(CAST(seq AS TEXT)), " DOCUMENT " FROM uploads WHERE " VISIBLE
        " AND (?2 IS NULL OR seq < ?2) AND (?3 IS NULL OR name = ?3)"
        " AND (?4 IS NULL OR owner = ?4) ORDER BY seq DESC LIMIT ?5 + 1";
    TRY(query->cursor ? catalogue_check_cursor(query->cursor, err)
                      : partial_forget_lost(store, viewer, err));
    Parameters filters =
        PARAMETERS(viewer, query->cursor, query->name, query->owner, SQL_INTEGER(query->limit));
    json_auto_t *values = select_all(store, sql, filters, err);
    TRY(values);
    size_t rows = json_array_size(values) / 2, shown = MIN(rows, (size_t)query->limit);
    json_t *items = json_array();
    for (size_t row = 0; row < shown; row++)
        json_array_append(items, json_array_get(values, 2 * row + 1));
    json_t *next = rows > shown ? json_array_get(values, 2 * (shown - 1)) : nullptr;
    return json_made(json_pack("{so sO?}", "items", items, "next", next), err);
}

bool partial_record(const Store *store, const Creator *owner, const char *id,
                    UploadProgress progress, Error *err) {
    static const char sql[] = "UPDATE uploads SET received = ?2, length = nullif(?3 + 0, -1),"
                              " expires_at = ?4 WHERE id = ?1";
    AUTO(database_release) Connection *writer =
        database_write(store->database, COMMIT_DURABLE, err);
    TRY(writer);
    json_auto_t *weight =
        sql_value(writer, "SELECT weight FROM uploads WHERE id = ?1", PARAMETERS(id), err);
    TRY(weight && (!json_is_null(weight) || fail_missing(id, err)));
    int64_t more_bytes = MAX(progress.offset, progress.length) - json_integer_value(weight);
    TRY(more_bytes <= 0 || users_check_bytes(writer, owner, (uint64_t)more_bytes, err));
    char expiry[TIMESTAMP_SIZE];
    Parameters values = PARAMETERS(id, SQL_INTEGER(progress.offset), SQL_INTEGER(progress.length),
                                   clock_timestamp_in(expiry, progress.expiry_seconds));
    return sql_run(writer, sql, values, err) && database_commit(writer, err);
}

bool partial_release(Connection *writer, const char *id, Error *err) {
    json_auto_t *row =
        sql_value(writer, "DELETE FROM uploads WHERE id = ?1 RETURNING 1", PARAMETERS(id), err);
    return row && (!json_is_null(row) || fail_missing(id, err));
}

bool partial_collect(const Store *store, const char *id, Error *err) {
    bool released;
    TRY(database_has_row(store->database, "SELECT 1 FROM released_uploads WHERE id = ?1",
                         PARAMETERS(id), &released, err));
    if (!released)
        return true;
    AUTO(free) char *path = partial_path(store, id, err);
    TRY(path);
    if (unlink(path) == 0)
        TRY(sync_folder(store, err));
    else if (errno != ENOENT)
        FAIL_ERRNO(err, "cannot remove the upload's file");
    json_auto_t *done =
        database_change(store->database, COMMIT_LAZY, "DELETE FROM released_uploads WHERE id = ?1",
                        PARAMETERS(id), err);
    return done != nullptr;
}

// With no `now`, whether it has expired or not.
static bool delete_by(const Store *store, const char *id, const char *now, Error *err) {
    json_auto_t *done =
        database_change(store->database, COMMIT_DURABLE,
                        "DELETE FROM uploads WHERE id = ?1 AND (?2 IS NULL OR expires_at <= ?2)",
                        PARAMETERS(id, now), err);
    return done && partial_collect(store, id, err);
}

bool partial_delete(const Store *store, const char *id, Error *err) {
    return delete_by(store, id, nullptr, err);
}

bool partial_expire(const Store *store, const char *id, Error *err) {
    return delete_by(store, id, clock_timestamp((char[TIMESTAMP_SIZE]){}), err);
}

json_t *partial_due(const Store *store, Error *err) {
    return select_all(store,
                      "SELECT json_quote(id) FROM uploads WHERE expires_at <= ?1"
                      " UNION ALL SELECT json_quote(id) FROM released_uploads",
                      PARAMETERS(clock_timestamp((char[TIMESTAMP_SIZE]){})), err);
}
