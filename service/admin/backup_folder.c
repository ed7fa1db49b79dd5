#include "service/admin/backup_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/json.h"
#include "common/text.h"
#include "service/library/library.h"
#include "storage/files.h"

// All that is half written is here.
#define DRAFTS "drafts"
#define DATABASE_DRAFT DRAFTS "/" DATABASE_NAME

static bool holds(const BackupFolder *folder, const char *name) {
    return faccessat(folder->fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_inside(const char *real_path, const char *folder) {
    AUTO(free) char *real_folder = realpath(folder, nullptr);
    TRY(real_folder);
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 &&
           (!real_path[length] || real_path[length] == '/');
}

// Goes by the nearest part of `path` that exists, so that a refusal creates nothing.
bool backup_check_outside(const char *path, const char *data, Error *err) {
    AUTO(free) char *real = realpath(path, nullptr);
    if (!real && errno != ENOENT)
        FAIL_ERRNO(err, "cannot find it");
    if (!real) {
        AUTO(free) char *copy = text_format(err, "%s", path);
        TRY(copy);
        const char *parent = dirname(copy);
        return strcmp(parent, path) == 0 || backup_check_outside(parent, data, err);
    }
    AUTO(free) char *files = text_format(err, "%s/" STORE_FILES, data);
    TRY(files);
    if (is_inside(real, data) || is_inside(real, files))
        FAIL(err, ERR_CONFLICT,
             "it is inside the data folder or its files; choose a place outside");
    return true;
}

static bool take_mark(BackupFolder *folder, Error *err) {
    bool is_new = file_folder_is_empty(folder->path);
    if (is_new)
        chmod(folder->path, 0700);
    folder->mark_fd =
        openat(folder->fd, STORE_BACKUP_MARK, O_RDWR | O_CLOEXEC | (is_new ? O_CREAT : 0), 0600);
    if (folder->mark_fd < 0 && errno != ENOENT)
        FAIL_ERRNO(err, "cannot write to it");
    if (folder->mark_fd >= 0 && flock(folder->mark_fd, LOCK_EX | LOCK_NB) != 0)
        FAIL(err, ERR_CONFLICT, "another backup is being written to it; wait for that to end");
    if (holds(folder, STORE_SERVER_LOCK))
        FAIL(err, ERR_CONFLICT,
             "a server has used it, so it may hold what no other folder does; choose a new or an "
             "empty folder");
    // Looked for again, as a server that is starting removes it.
    if (folder->mark_fd < 0 || !holds(folder, STORE_BACKUP_MARK))
        FAIL(err, ERR_CONFLICT, "it holds other things; choose a new or an empty folder");
    return file_sync(folder->path, "it", err);
}

static bool check_same_store(const BackupFolder *folder, const Store *store, Error *err) {
    char ours[ID_SIZE], theirs[ID_SIZE];
    AUTO(free) char *files = text_format(err, "%s/" STORE_FILES, folder->path);
    TRY(files && store_read_id(ours, store->files, err) && store_read_id(theirs, files, err));
    if (*theirs && strcmp(ours, theirs) != 0)
        FAIL(err, ERR_CONFLICT, "it is a backup of another data folder; choose another");
    return true;
}

static bool make_folder(const BackupFolder *folder, const char *name, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/%s", folder->path, name);
    return path && file_make_folder(path, name, err);
}

static bool remove_drafts(const BackupFolder *folder, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/" DRAFTS, folder->path);
    TRY(path);
    file_remove_tree(path);
    return true;
}

static bool sync_entry(const BackupFolder *folder, const char *name, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/%s", folder->path, name);
    return path && file_sync(path, name, err);
}

bool backup_folder_add(const BackupFolder *folder, const char *name, int from_fd, uint64_t *bytes,
                       Error *err) {
    AUTO(free) char *draft = text_format(err, "%s/" DRAFTS "/%d", folder->path, gettid());
    TRY(draft && file_copy(draft, from_fd, bytes, name, err));
    if (renameat(AT_FDCWD, draft, folder->fd, name) != 0)
        FAIL_ERRNO(err, "cannot write %s", name);
    return true;
}

// A file beside the blobs, which the source need not have.
static bool mirror(const BackupFolder *folder, const Store *store, const char *name, Error *err) {
    AUTO(close) int fd = openat(store->fd, name, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return backup_folder_add(folder, name, fd, &(uint64_t){}, err);
    if (errno != ENOENT)
        FAIL_ERRNO(err, "cannot read %s", name);
    return true;
}

BackupFolder *backup_folder_open(const char *path, const Store *store, Error *err) {
    AUTO(backup_folder_close) BackupFolder *folder = NEW(BackupFolder, err);
    TRY(folder);
    folder->fd = folder->mark_fd = -1;
    TRY(file_make_folder(path, "it", err));
    if (!(folder->path = realpath(path, nullptr)) ||
        (folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        FAIL_ERRNO(err, "cannot open it");
    TRY(backup_check_outside(folder->path, store->path, err) && take_mark(folder, err) &&
        check_same_store(folder, store, err));
    folder->is_ours = true;
    TRY(remove_drafts(folder, err) && make_folder(folder, DRAFTS, err) &&
        make_folder(folder, STORE_BLOBS, err) && make_folder(folder, STORE_UPLOADS, err) &&
        make_folder(folder, STORE_CATALOGUE, err));
    TRY(mirror(folder, store, STORE_ID, err) && sync_entry(folder, STORE_FILES, err));
    return TAKE(folder);
}

void backup_folder_close(BackupFolder *folder) {
    if (!folder)
        return;
    if (folder->is_ours)
        remove_drafts(folder, &(Error){});
    auto_close(&folder->mark_fd);
    auto_close(&folder->fd);
    free(folder->path);
    free(folder);
}

json_t *backup_list_used(Connection *snapshot, Error *err) {
#define PATHS "SELECT json_group_object(path, json('true')) FROM"
#define BLOB_PATHS "SELECT '" STORE_BLOBS "/' || blob AS path FROM used_blobs"
    bool has_uploads;
    TRY(database_has_table(snapshot, "uploads", &has_uploads, err));
    return sql_value(snapshot,
                     has_uploads ? PATHS " (" BLOB_PATHS " UNION ALL SELECT '" STORE_UPLOADS
                                         "/' || id FROM uploads WHERE received = length)"
                                 : PATHS " (" BLOB_PATHS ")",
                     NO_PARAMETERS, err);
}

static bool list_into(json_t *paths, const BackupFolder *folder, const char *name, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/%s", folder->path, name);
    json_auto_t *names = path ? file_list(path, name, err) : nullptr;
    for (size_t i = 0; i < json_array_size(names); i++) {
        AUTO(free) char *key =
            text_format(err, "%s/%s", name, json_string_value(json_array_get(names, i)));
        if (json_object_set_nocheck(paths, key, json_true()) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
    }
    return names != nullptr;
}

json_t *backup_folder_list(const BackupFolder *folder, Error *err) {
    json_auto_t *paths = json_made(json_object(), err);
    TRY(paths && list_into(paths, folder, STORE_BLOBS, err) &&
        list_into(paths, folder, STORE_UPLOADS, err));
    return TAKE(paths);
}

bool backup_folder_draft(const BackupFolder *folder, Connection *snapshot, Error *err) {
    static const char drop_unfinished[] = "DELETE FROM uploads WHERE received IS NOT length";
    bool has_uploads;
    AUTO(free) char *path = text_format(err, "%s/" DATABASE_DRAFT, folder->path);
    return path && database_has_table(snapshot, "uploads", &has_uploads, err) &&
           database_copy(snapshot, path, has_uploads ? drop_unfinished : "", err);
}

static bool remove_file(const BackupFolder *folder, const char *name, Error *err) {
    if (unlinkat(folder->fd, name, 0) != 0 && errno != ENOENT)
        FAIL_ERRNO(err, "cannot remove %s", name);
    return true;
}

static bool prune(const BackupFolder *folder, const json_t *kept, Error *err) {
    json_auto_t *paths = backup_folder_list(folder, err);
    TRY(paths);
    for (void *at = json_object_iter(paths); at; at = json_object_iter_next(paths, at)) {
        const char *path = json_object_iter_key(at);
        TRY(json_object_get(kept, path) || remove_file(folder, path, err));
    }
    return sync_entry(folder, STORE_BLOBS, err);
}

bool backup_folder_publish(const BackupFolder *folder, const Store *store, const json_t *kept,
                           Error *err) {
    // The id again, in case the first server of the source has started meanwhile.
    const char *beside[] = {STORE_ID, ADMIN_TOKEN_NAME, STORE_CATALOGUE "/" DATABASE_LOCK_NAME};
    for (size_t i = 0; i < COUNT_OF(beside); i++)
        TRY(mirror(folder, store, beside[i], err));
    // A log of the earlier database would be replayed into the new one.
    TRY(remove_file(folder, STORE_DATABASE "-wal", err) &&
        remove_file(folder, STORE_DATABASE "-shm", err));
    const char *written[] = {DATABASE_DRAFT, STORE_BLOBS,     STORE_UPLOADS,
                             STORE_FILES,    STORE_CATALOGUE, "."};
    for (size_t i = 0; i < COUNT_OF(written); i++)
        TRY(sync_entry(folder, written[i], err));
    if (renameat(folder->fd, DATABASE_DRAFT, folder->fd, STORE_DATABASE) != 0)
        FAIL_ERRNO(err, "cannot write " STORE_DATABASE);
    return sync_entry(folder, STORE_CATALOGUE, err) && prune(folder, kept, err);
}
