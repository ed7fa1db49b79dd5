// Where a store's files are. If they are outside the data folder, its STORE_FILES is a link to
// them. So every command finds them from the data folder alone, and by the same paths.
#pragma once

#include "storage/store.h"

// Sets store->files to `wanted`, or if that is null, to where they were last. Changes nothing.
bool store_files_choose(Store *store, const char *wanted, Error *err);
bool store_files_any(const Store *store, bool *any, Error *err);
bool store_files_create(const Store *store, Error *err);
// Makes STORE_FILES lead to them, durably.
bool store_files_link(const Store *store, Error *err);
