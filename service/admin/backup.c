// An open file outlives its deletion, and a process that dies holds none. So the backup takes a
// snapshot of the database, opens every file of it that the copy lacks, and from then on has all
// the time that it needs. If there are too many to open, or one is deleted first, it copies those
// that are there and starts another round, which has less to do.
#include "service/admin/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/json.h"
#include "common/lock.h"
#include "common/threads.h"
#include "service/admin/backup_folder.h"
#include "storage/files.h"

enum {
    COPY_THREADS = 8, // they mostly wait for syncs
    MAX_HELD_FILES = 1 << 16,
    OTHER_FILES = 24 + 2 * COPY_THREADS,
    // From here on, writers wait while the files are opened, so that no delete gets in first.
    FIRST_LOCKED_ROUND = 2,
    MAX_ROUNDS = 100,
};

typedef struct {
    const char *path; // in either folder
    int fd;           // -1 unless it is held
} Wanted;

typedef struct {
    Backup *backup;
    const Store *store;
    const BackupFolder *folder;
    size_t max_held;
    json_t *used;   // the snapshot's files, as keys
    json_t *copied; // likewise those of which the folder has a whole copy
    ARRAY(Wanted) wanted;
    atomic_size_t next;
    pthread_mutex_t mutex; // guards `backup`, `copied` and `done`
    size_t done;
} Copying;

static void end_round(Copying *copying) {
    for (size_t i = 0; i < copying->wanted.count; i++)
        auto_close(&copying->wanted.items[i].fd);
    copying->wanted.count = copying->done = 0;
    copying->next = 0;
    json_decref(TAKE(copying->used));
}

static void auto_copying_free(Copying *copying) {
    end_round(copying);
    free(copying->wanted.items);
    json_decref(copying->copied);
}

static size_t raise_file_limit() {
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    return MIN(limit.rlim_cur - MIN(limit.rlim_cur, OTHER_FILES), MAX_HELD_FILES);
}

static off_t size_at(int data_fd, const char *path) {
    struct stat info;
    return fstatat(data_fd, path, &info, 0) == 0 ? info.st_size : -1;
}

// A stored file never changes and its name is never used again, so a copy of the same size is the
// same. Of two sizes the larger is trusted: damage in the source must not reach a good copy.
static bool find_earlier_copies(Copying *copying, Error *err) {
    json_auto_t *paths = backup_folder_list(copying->folder, err);
    TRY(paths && (copying->copied = json_made(json_object(), err)));
    for (void *at = json_object_iter(paths); at; at = json_object_iter_next(paths, at)) {
        const char *path = json_object_iter_key(at);
        if (size_at(copying->folder->fd, path) >= size_at(copying->store->fd, path))
            json_object_set(copying->copied, path, json_true());
    }
    return true;
}

// Leaves `fd` at -1 if the file is gone.
static bool open_file(const Copying *copying, Wanted *wanted, Error *err) {
    wanted->fd = openat(copying->store->fd, wanted->path, O_RDONLY | O_CLOEXEC);
    if (wanted->fd < 0 && errno != ENOENT)
        FAIL_ERRNO(err, "cannot read the data folder's %s", wanted->path);
    return true;
}

static bool list_wanted(Copying *copying, Connection *snapshot, Error *err) {
    TRY(copying->used = backup_list_used(snapshot, err));
    for (void *at = json_object_iter(copying->used); at;
         at = json_object_iter_next(copying->used, at)) {
        Wanted wanted = {.path = json_object_iter_key(at), .fd = -1};
        TRY(json_object_get(copying->copied, wanted.path) || PUSH(copying->wanted, wanted, err));
    }
    return true;
}

// Returns the snapshot. `is_last` tells whether all of its files are safe from deletion.
static Connection *hold_files(Copying *copying, bool locked, bool *is_last, Error *err) {
    Database *database = copying->store->database;
    AUTO(database_release) Connection *lock = nullptr;
    TRY(!locked || (lock = database_lock(database, err)));
    AUTO(database_release) Connection *snapshot = database_snapshot(database, err);
    TRY(snapshot && list_wanted(copying, snapshot, err));
    bool fits = copying->wanted.count <= copying->max_held;
    uint64_t missing = 0;
    for (size_t i = 0; fits && i < copying->wanted.count; i++) {
        TRY(open_file(copying, &copying->wanted.items[i], err));
        missing += copying->wanted.items[i].fd < 0;
    }
    *is_last = fits && (locked || missing == 0);
    copying->backup->lost_files = missing;
    return TAKE(snapshot);
}

static bool copy_file(Copying *copying, Wanted *wanted, Error *err) {
    TRY(wanted->fd >= 0 || open_file(copying, wanted, err));
    AUTO(close) int fd = take_fd(&wanted->fd);
    if (fd < 0)
        return true;
    uint64_t bytes = 0;
    TRY(backup_folder_add(copying->folder, wanted->path, fd, &bytes, err));
    LOCKED(&copying->mutex);
    copying->backup->copied_files++;
    copying->backup->copied_bytes += bytes;
    copying->backup->progress((double)++copying->done / (double)copying->wanted.count);
    if (json_object_set(copying->copied, wanted->path, json_true()) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

static bool copy_some_files(void *context, Error *err) {
    Copying *copying = context;
    for (size_t i; (i = copying->next++) < copying->wanted.count;)
        if (!copy_file(copying, &copying->wanted.items[i], err))
            LEAVE_AFTER(copying->next = copying->wanted.count);
    return true;
}

// The snapshot ends before the files are copied, as the server's log grows while it lasts.
static bool begin_round(Copying *copying, int round, bool *is_last, Error *err) {
    AUTO(database_release) Connection *snapshot =
        hold_files(copying, round >= FIRST_LOCKED_ROUND, is_last, err);
    return snapshot && (!*is_last || backup_folder_draft(copying->folder, snapshot, err));
}

static bool write_backup(Backup *backup, const Store *store, const char *path, Error *err) {
    AUTO(backup_folder_close) BackupFolder *folder = backup_folder_open(path, store, err);
    AUTO(copying_free) Copying copying = {.backup = backup,
                                          .store = store,
                                          .folder = folder,
                                          .max_held = raise_file_limit(),
                                          .mutex = PTHREAD_MUTEX_INITIALIZER};
    TRY(folder && find_earlier_copies(&copying, err));
    bool is_last = false;
    for (int round = 0; !is_last; round++) {
        if (round == MAX_ROUNDS)
            FAIL(err, ERR_UNAVAILABLE,
                 "new files come faster than they are copied; try again, or raise `ulimit -Hn`");
        end_round(&copying);
        TRY(begin_round(&copying, round, &is_last, err) &&
            threads_run(COPY_THREADS, copy_some_files, &copying, err));
    }
    backup->files = json_object_size(copying.used) - backup->lost_files;
    return backup_folder_publish(folder, store, copying.used, err);
}

bool backup_store(Backup *backup, const Store *store, const char *path, Error *err) {
    if (!write_backup(backup, store, path, err))
        FAIL_CONTEXT(err, "backup %s", path);
    return true;
}
