// Access tokens. The database holds only their hashes.
#pragma once

#include "storage/ids.h"
#include "storage/users.h"

#define TOKEN_PREFIX "elt_"

// Whom a token stands for.
typedef struct {
    char name[MAX_USER_NAME_BYTES + 1];
    bool admin;
    char token_id[24]; // no secret; empty on a server without tokens
} User;

// Adds the user too, if it is new.
bool tokens_create(Database *database, char token[ID_SIZE], const char *name, bool admin,
                   Error *err);
// [{"id", "user", "admin", "created_at", "revoked_at"}], oldest first.
json_t *tokens_list(Database *database, Error *err);
// `which` is a token, a token's id, or a user's name for all of that user's. Returns the ids of
// those that it names; ERR_NOT_FOUND if there are none.
json_t *tokens_revoke(Database *database, const char *which, Error *err);

// ERR_UNAUTHORIZED if there is no such token, or it has been revoked.
bool tokens_find(Database *database, User *user, const char *token, Error *err);
bool tokens_find_id(Database *database, User *user, const char *id, Error *err);

// The admin's token of a server's first start. It is made once, even if it is revoked later.
bool tokens_had_first(Database *database, bool *had, Error *err);
bool tokens_add_first(Database *database, const char *token, Error *err);
