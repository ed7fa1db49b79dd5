// Users, and what counts against their quotas.
#pragma once

#include "storage/database.h"

// Owns what is stored without a token.
#define ADMIN_USER "admin"

enum { MAX_USER_NAME_BYTES = 64 };

// Who is adding an object, and on what terms.
typedef struct {
    const char *user;
    int64_t quota_bytes;           // 0 for none
    const char *key, *fingerprint; // see retries.h; null for none
} Creator;

bool users_check_name(const char *name, Error *err);
// Adds the user if it is new. Refuses a name that differs from another's only in letter case.
bool users_add(Connection *writer, const char *name, Error *err);
// {"stored_bytes", "queued_jobs", "running_jobs"}
json_t *users_usage(Connection *connection, const char *name, Error *err);
// ERR_QUOTA unless the user has room for `more_bytes` beside what it has stored.
bool users_check_bytes(Connection *connection, const Creator *creator, uint64_t more_bytes,
                       Error *err);
