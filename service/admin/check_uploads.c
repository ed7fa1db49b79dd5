// A resumable upload has no hash yet, so it is held to the count of bytes that were acknowledged.
#include "service/admin/check_parts.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/text.h"
#include "storage/files.h"
#include "storage/partial_uploads.h"

// -1 if there is no such file.
static bool find_size(int64_t *bytes, const Store *store, const char *id, Error *err) {
    AUTO(free) char *path = partial_path(store, id, err);
    TRY(path);
    struct stat info = {.st_size = -1};
    if (stat(path, &info) != 0 && errno != ENOENT)
        FAIL_ERRNO(err, "cannot read " STORE_UPLOADS "/%s", id);
    *bytes = info.st_size;
    return true;
}

// The file grows before its row does, and goes after it.
static bool check_upload(Check *check, const Store *store, const char *id, int64_t received,
                         Error *err) {
    int64_t bytes;
    bool faulty = false;
    TRY(find_size(&bytes, store, id, err));
    TRY(bytes >= received ||
        database_has_row(store->database,
                         "SELECT 1 FROM uploads WHERE id = ?1 AND received >= ?2 + 0",
                         PARAMETERS(id, SQL_INTEGER(received)), &faulty, err));
    if (faulty && bytes < 0)
        check_report(check, "upload %s: its file is missing; delete the upload and send it again",
                     id);
    else if (faulty)
        check_report(check,
                     "upload %s: its file has %" PRId64 " bytes, not %" PRId64
                     "; resume the upload, or delete it",
                     id, bytes, received);
    return true;
}

// A file is empty until it has a row, and is vouched for by released_uploads until it is gone.
static bool check_stray(Check *check, const Store *store, const char *name, Error *err) {
    static const char sql[] = "SELECT 1 FROM uploads WHERE id = ?1"
                              " UNION ALL SELECT 1 FROM released_uploads WHERE id = ?1";
    int64_t before, after;
    bool known;
    TRY(find_size(&before, store, name, err) &&
        database_has_row(store->database, sql, PARAMETERS(name), &known, err) &&
        find_size(&after, store, name, err));
    if (!known && before > 0 && after > 0)
        check_report_stray(check, STORE_UPLOADS, name);
    return true;
}

static json_t *list_received(const Store *store, Error *err) {
    AUTO(database_release) Connection *reader = database_read(store->database, err);
    bool has_uploads;
    TRY(reader && database_has_table(reader, "uploads", &has_uploads, err));
    return has_uploads ? sql_value(reader, "SELECT json_group_object(id, received) FROM uploads",
                                   NO_PARAMETERS, err)
                       : json_null();
}

bool check_uploads(Check *check, const Store *store, Error *err) {
    json_auto_t *uploads = list_received(store, err);
    TRY(uploads);
    if (json_is_null(uploads))
        return true;
    for (void *at = json_object_iter(uploads); at; at = json_object_iter_next(uploads, at))
        TRY(check_upload(check, store, json_object_iter_key(at),
                         json_integer_value(json_object_iter_value(at)), err));
    AUTO(free) char *folder = text_format(err, "%s/" STORE_UPLOADS, store->path);
    json_auto_t *names = folder ? file_list(folder, STORE_UPLOADS, err) : nullptr;
    for (size_t i = 0; i < json_array_size(names); i++)
        TRY(check_stray(check, store, json_string_value(json_array_get(names, i)), err));
    return names != nullptr;
}
