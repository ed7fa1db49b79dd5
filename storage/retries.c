#include "storage/retries.h"

#include <string.h>

#include "common/json.h"

bool retries_record(Connection *writer, const Creator *creator, const char *object, Error *err) {
    static const char sql[] = "INSERT INTO retries (owner, key, fingerprint, object)"
                              " VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING RETURNING 1";
    if (!creator->key)
        return true;
    json_auto_t *added = sql_value(
        writer, sql, PARAMETERS(creator->user, creator->key, creator->fingerprint, object), err);
    if (json_is_null(added))
        FAIL(err, ERR_CONFLICT, "another request with this Idempotency-Key came first; try again");
    return added != nullptr;
}

json_t *retries_find(Database *database, const Creator *creator, Error *err) {
    static const char sql[] = "SELECT json_object('fingerprint', fingerprint, 'object', object)"
                              " FROM retries WHERE owner = ?1 AND key = ?2";
    json_auto_t *row = database_query(database, sql, PARAMETERS(creator->user, creator->key), err);
    if (!json_is_object(row))
        return TAKE(row);
    if (strcmp(json_text_at(row, "fingerprint"), creator->fingerprint) != 0)
        FAIL(err, ERR_KEY_REUSED,
             "this Idempotency-Key was used for another request, which made %s; give each request "
             "a key of its own",
             json_text_at(row, "object"));
    return json_incref(json_object_get(row, "object"));
}

bool retries_expire(Database *database, int64_t lifetime_seconds, Error *err) {
#define OLD_KEYS "FROM retries WHERE created_s < unixepoch() - ?1"
    Parameters lifetime = PARAMETERS(SQL_INTEGER(lifetime_seconds));
    bool any;
    TRY(database_has_row(database, "SELECT 1 " OLD_KEYS " LIMIT 1", lifetime, &any, err));
    json_auto_t *done =
        any ? database_change(database, COMMIT_LAZY, "DELETE " OLD_KEYS, lifetime, err) : nullptr;
    return !any || done;
}
