#include "storage/users.h"

#include <inttypes.h>
#include <string.h>

#include "common/text.h"

bool users_check_name(const char *name, Error *err) {
    AUTO(free) char *printable = text_format(err, "%s", name);
    TRY(printable);
    size_t length = strlen(name);
    if (length == 0 || length > MAX_USER_NAME_BYTES || *name == ' ' || name[length - 1] == ' ' ||
        strcmp(text_printable(printable), name) != 0)
        FAIL(err, ERR_INVALID,
             "a user's name must be printable UTF-8 text of 1 to %d bytes, with no space at either "
             "end",
             MAX_USER_NAME_BYTES);
    return true;
}

bool users_add(Connection *writer, const char *name, Error *err) {
    static const char sql[] =
        "SELECT json_quote(name) FROM users WHERE name = ?1 COLLATE NOCASE AND name <> ?1";
    TRY(users_check_name(name, err));
    json_auto_t *similar = sql_value(writer, sql, PARAMETERS(name), err);
    TRY(similar);
    if (!json_is_null(similar))
        FAIL(err, ERR_CONFLICT,
             "there is already a user \"%s\"; spell it that way, or choose another name",
             json_string_value(similar));
    return sql_run(writer, "INSERT OR IGNORE INTO users (name) VALUES (?1)", PARAMETERS(name), err);
}

json_t *users_usage(Connection *connection, const char *name, Error *err) {
    return sql_value(connection,
                     "SELECT json_object('stored_bytes', bytes, 'queued_jobs', queued,"
                     " 'running_jobs', running) FROM users WHERE name = ?1",
                     PARAMETERS(name), err);
}

bool users_check_bytes(Connection *connection, const Creator *creator, uint64_t more_bytes,
                       Error *err) {
    if (creator->quota_bytes == 0)
        return true;
    json_auto_t *usage = users_usage(connection, creator->user, err);
    TRY(usage);
    uint64_t stored = (uint64_t)json_integer_value(json_object_get(usage, "stored_bytes"));
    if (more_bytes > INT64_MAX || stored + more_bytes > (uint64_t)creator->quota_bytes)
        FAIL(err, ERR_QUOTA,
             "this would take you past your quota of %" PRId64
             " bytes (--quota-bytes); delete recordings, datasets or jobs",
             creator->quota_bytes);
    return true;
}
