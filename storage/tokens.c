#include "storage/tokens.h"

#include <string.h>

#include "common/clock.h"
#include "storage/files.h"

bool tokens_add(Database *database, const char *token, Error *err) {
    char hash[SHA256_HEX_SIZE], now[TIMESTAMP_SIZE];
    TRY(sha256_of(hash, token, strlen(token), err));
    json_auto_t *done =
        database_change(database, COMMIT_DURABLE, "INSERT INTO tokens VALUES (?1, ?2)",
                        PARAMETERS(hash, clock_timestamp(now)), err);
    return done != NULL;
}

bool tokens_find(Database *database, const char *token, bool *known, Error *err) {
    char hash[SHA256_HEX_SIZE];
    return sha256_of(hash, token, strlen(token), err) &&
           database_has_row(database, "SELECT 1 FROM tokens WHERE sha256 = ?1", PARAMETERS(hash),
                            known, err);
}

bool tokens_exist(Database *database, bool *any, Error *err) {
    return database_has_row(database, "SELECT 1 FROM tokens LIMIT 1", NO_PARAMETERS, any, err);
}
