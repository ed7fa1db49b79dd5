// Access tokens. The database holds only their hashes.
#pragma once

#include "storage/database.h"

bool tokens_add(Database *database, const char *token, Error *err);

bool tokens_find(Database *database, const char *token, bool *known, Error *err);
bool tokens_exist(Database *database, bool *any, Error *err);
