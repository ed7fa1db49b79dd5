// The folder that a backup is written to. It is no data folder until it has a database, and that
// comes last.
#pragma once

#include "storage/store.h"

typedef struct {
    char *path; // absolute
    int fd, mark_fd;
    bool is_ours;
} BackupFolder;

// Refuses a `path` inside the data folder or its files, whether it exists or not.
bool backup_check_outside(const char *path, const char *data, Error *err);
// Creates the folder or takes over an earlier backup of `store`, and keeps all others out of it.
BackupFolder *backup_folder_open(const char *path, const Store *store, Error *err);
void backup_folder_close(BackupFolder *folder);
DEFINE_AUTO(BackupFolder, backup_folder_close)

// A stored file is a blob, or a resumable upload that is complete. These give the paths of those
// that the database names, and of those that the folder holds, as the keys of an object.
json_t *backup_list_used(Connection *snapshot, Error *err);
json_t *backup_folder_list(const BackupFolder *folder, Error *err);
// Copies the rest of `from_fd` to `name` in the folder, whole or not at all. Threads may share it.
bool backup_folder_add(const BackupFolder *folder, const char *name, int from_fd, uint64_t *bytes,
                       Error *err);
// Writes the database that `snapshot` sees, but does not yet put it in place.
bool backup_folder_draft(const BackupFolder *folder, Connection *snapshot, Error *err);
// Puts the database in place, durably, and then removes the stored files that are not in `kept`.
bool backup_folder_publish(const BackupFolder *folder, const Store *store, const json_t *kept,
                           Error *err);
