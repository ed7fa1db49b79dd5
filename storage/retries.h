// Idempotency keys. A key is written in the transaction that adds its object, so a retry finds
// both or neither.
#pragma once

#include "storage/users.h"

// Does nothing if the creator has no key. ERR_CONFLICT if the key has been used meanwhile.
bool retries_record(Connection *writer, const Creator *creator, const char *object, Error *err);
// The id of what the key has made, or JSON's null. ERR_KEY_REUSED if that was another request.
json_t *retries_find(Database *database, const Creator *creator, Error *err);
bool retries_expire(Database *database, int64_t lifetime_seconds, Error *err);
