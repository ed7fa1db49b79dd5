// Copies a data folder as it is at one moment, while it is served or not.
#pragma once

#include "storage/store.h"

typedef struct {
    void (*progress)(double fraction); // one thread calls it at a time
    // The results. `lost_files` are named by the database, but missing from the source.
    uint64_t files, copied_files, copied_bytes, lost_files;
} Backup;

// `path` is missing, empty, or an earlier backup of the same store, which stays whole until the new
// one is. Raises the process's limit on open files.
bool backup_store(Backup *backup, const Store *store, const char *path, Error *err);
