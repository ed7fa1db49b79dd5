#include "storage/tokens.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "storage/files.h"

static bool add(Database *database, const char *token, const char *name, bool admin, bool first,
                Error *err) {
    static const char sql[] =
        "INSERT INTO tokens (sha256, created_at, user, admin, first) VALUES (?1, ?2, ?3, ?4, ?5)";
    char hash[SHA256_HEX_SIZE], now[TIMESTAMP_SIZE];
    TRY(sha256_of(hash, token, strlen(token), err));
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    Parameters row =
        PARAMETERS(hash, clock_timestamp(now), name, SQL_INTEGER(admin), SQL_INTEGER(first));
    return writer && users_add(writer, name, err) && sql_run(writer, sql, row, err) &&
           database_commit(writer, err);
}

bool tokens_create(Database *database, char token[ID_SIZE], const char *name, bool admin,
                   Error *err) {
    return id_generate(token, TOKEN_PREFIX, err) && add(database, token, name, admin, false, err);
}

bool tokens_add_first(Database *database, const char *token, Error *err) {
    return add(database, token, ADMIN_USER, true, true, err);
}

bool tokens_had_first(Database *database, bool *had, Error *err) {
    return database_has_row(database, "SELECT 1 FROM tokens WHERE first", NO_PARAMETERS, had, err);
}

json_t *tokens_list(Database *database, Error *err) {
    static const char sql[] =
        "SELECT json_object('id', id, 'user', user, 'admin', json(iif(admin, 'true', 'false')),"
        " 'created_at', created_at, 'revoked_at', revoked_at) FROM tokens ORDER BY created_at";
    AUTO(database_release) Connection *reader = database_read(database, err);
    TRY(reader);
    return sql_values(reader, sql, NO_PARAMETERS, err);
}

json_t *tokens_revoke(Database *database, const char *which, Error *err) {
    static const char sql[] =
        "UPDATE tokens SET revoked_at = coalesce(revoked_at, ?3)"
        " WHERE id = ?1 OR user = ?1 COLLATE NOCASE OR sha256 = ?2 RETURNING json_quote(id)";
    char hash[SHA256_HEX_SIZE], now[TIMESTAMP_SIZE];
    TRY(sha256_of(hash, which, strlen(which), err));
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    TRY(writer);
    json_auto_t *ids = sql_values(writer, sql, PARAMETERS(which, hash, clock_timestamp(now)), err);
    if (ids && json_array_size(ids) == 0) // not quoted, as it may be another server's token
        FAIL(err, ERR_NOT_FOUND,
             "that is no token, token id or user here; `event-lstm token list` shows them");
    TRY(ids && database_commit(writer, err));
    return TAKE(ids);
}

// Every request reads this, so it is one text and not JSON to parse: the role, the id and the name.
#define FIND(column)                                                                               \
    "SELECT char(0) || admin || id || ' ' || user FROM tokens"                                     \
    " WHERE " column " = ?1 AND revoked_at IS NULL"

static bool find(Database *database, User *user, const char *sql, const char *key, Error *err) {
    json_auto_t *row = database_query(database, sql, PARAMETERS(key), err);
    TRY(row);
    if (json_is_null(row))
        FAIL(err, ERR_UNAUTHORIZED,
             "this server does not know the token, or it has been revoked; its admin makes one "
             "with `event-lstm token create NAME`");
    const char *role = json_string_value(row) + 1, *id = role + 1, *name = strchr(id, ' ') + 1;
    user->admin = *role == '1';
    snprintf(user->token_id, sizeof user->token_id, "%.*s", (int)(name - 1 - id), id);
    snprintf(user->name, sizeof user->name, "%s", name);
    return true;
}

bool tokens_find(Database *database, User *user, const char *token, Error *err) {
    char hash[SHA256_HEX_SIZE];
    return sha256_of(hash, token, strlen(token), err) &&
           find(database, user, FIND("sha256"), hash, err);
}

bool tokens_find_id(Database *database, User *user, const char *id, Error *err) {
    return find(database, user, FIND("id"), id, err);
}
