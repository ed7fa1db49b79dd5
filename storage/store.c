#include "storage/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistr.h>

#include "common/text.h"
#include "storage/files.h"

#define NO_DATABASE                                                                                \
    "there are stored files, but the database that describes them is missing; restore it, or "     \
    "choose another data folder"

static bool open_folder(Store *store, const char *path, StoreAccess access, Error *err) {
    TRY(access < STORE_CREATE || file_make_folder(path, "it", err));
    if (!(store->path = realpath(path, nullptr)))
        FAIL_ERRNO(err, "cannot find it");
    // Tasks get their paths in JSON.
    if (u8_check((const uint8_t *)store->path, strlen(store->path)))
        FAIL(err, ERR_INVALID, "its path is not UTF-8; choose another");
    if ((store->fd = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        FAIL_ERRNO(err, "cannot open it");
    return true;
}

static bool find_stored_files(const Store *store, bool *any, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/" STORE_BLOBS, store->path);
    TRY(path);
    bool listable = access(path, R_OK) == 0;
    if (!listable && errno != ENOENT)
        FAIL_ERRNO(err, "cannot read " STORE_BLOBS);
    *any = listable && !file_folder_is_empty(path);
    return true;
}

// Comes before anything is created, so that a new database never stands in for a lost one.
static bool check_database_exists(const Store *store, StoreAccess access, bool has_files,
                                  Error *err) {
    struct stat info = {};
    if (fstatat(store->fd, STORE_DATABASE, &info, 0) != 0 && errno != ENOENT)
        FAIL_ERRNO(err, "cannot read " STORE_DATABASE);
    if (info.st_size > 0)
        return true;
    if (faccessat(store->fd, STORE_BACKUP_MARK, F_OK, 0) == 0)
        FAIL(err, ERR_CONFLICT, "it is an unfinished backup; run `event-lstm backup` to it again");
    if (has_files)
        FAIL(err, ERR_CONFLICT, NO_DATABASE);
    if (access < STORE_CREATE)
        FAIL(err, ERR_NOT_FOUND, "it holds no database; name the folder that the server uses");
    return true;
}

static bool make_private_folder(const Store *store, const char *name, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/%s", store->path, name);
    TRY(path && file_make_folder(path, name, err));
    if (chmod(path, 0700) != 0)
        FAIL_ERRNO(err, "cannot make %s private", name);
    return true;
}

static bool make_folders(const Store *store, Error *err) {
    // A folder that holds other things, or is another account's, keeps its mode. All that we put
    // into it is private by itself.
    if (file_folder_is_empty(store->path))
        chmod(store->path, 0700);
    return make_private_folder(store, STORE_FILES, err) &&
           make_private_folder(store, STORE_CATALOGUE, err);
}

// What a server adds to a backup is nowhere else, so no later backup may replace it.
static bool stop_being_a_backup(const Store *store, Error *err) {
    AUTO(close) int fd = openat(store->fd, STORE_BACKUP_MARK, O_RDWR | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return true;
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0)
        FAIL(err, ERR_CONFLICT, "a backup is being written to it; wait for that to end");
    if (fd < 0 || unlinkat(store->fd, STORE_BACKUP_MARK, 0) != 0 || fsync(store->fd) != 0)
        FAIL_ERRNO(err, "cannot remove " STORE_BACKUP_MARK);
    return true;
}

// Unlike flock(), this lock is not shared with a child that is starting as the server is killed.
static bool lock_out_other_servers(Store *store, Error *err) {
    store->lock_fd = openat(store->fd, STORE_SERVER_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock_fd >= 0 && lockf(store->lock_fd, F_TLOCK, 0) == 0)
        return true;
    if (store->lock_fd >= 0 && (errno == EAGAIN || errno == EACCES))
        FAIL(err, ERR_CONFLICT, "another server is using it; stop that one, or choose another");
    FAIL_ERRNO(err, "cannot lock it");
}

// Not for the server itself, whose lock would go with the descriptor.
static bool server_is_running(const Store *store) {
    AUTO(close) int fd = openat(store->fd, STORE_SERVER_LOCK, O_RDWR | O_CLOEXEC);
    return fd >= 0 && lockf(fd, F_TEST, 0) != 0;
}

// An older server that starts meanwhile waits for the lock, and then refuses the new schema.
static bool migrate(const Store *store, StoreAccess access, Error *err) {
    AUTO(database_release) Connection *writer = database_lock(store->database, err);
    int schema;
    TRY(writer && database_schema(writer, &schema, err));
    if (access != STORE_SERVE && schema > 0 && schema < database_latest_schema() &&
        server_is_running(store))
        FAIL(err, ERR_CONFLICT,
             "a server of an older release is using it; restart that with this release first");
    return database_migrate(writer, err);
}

bool store_read_id(char id[ID_SIZE], int fd, Error *err) {
    memset(id, 0, ID_SIZE);
    AUTO(close) int id_fd = openat(fd, STORE_ID, O_RDONLY | O_CLOEXEC);
    if (id_fd < 0 ? errno != ENOENT : read(id_fd, id, ID_SIZE - 1) < 0)
        FAIL_ERRNO(err, "cannot read " STORE_ID);
    return true;
}

static bool check_store_id(const Store *store, bool has_files, Error *err) {
    int schema;
    AUTO(database_release) Connection *reader = database_read(store->database, err);
    TRY(reader && database_schema(reader, &schema, err));
    json_auto_t *expected =
        schema > 0 ? sql_value(reader, "SELECT json_quote(id) FROM store", NO_PARAMETERS, err)
                   : json_null();
    char id[ID_SIZE];
    TRY(expected && store_read_id(id, store->fd, err));
    if (json_is_null(expected) && has_files)
        FAIL(err, ERR_CONFLICT, NO_DATABASE);
    if (json_is_string(expected) && strcmp(id, json_string_value(expected)) != 0)
        FAIL(err, ERR_CONFLICT,
             "the database and the stored files do not belong together (the database has store id "
             "%s, the files have %s); restore both from one backup",
             json_string_value(expected), id[0] ? id : "none");
    return true;
}

static bool open_parts(Store *store, const char *path, StoreAccess access, Error *err) {
    // The files are looked for first: a server that is starting makes them last.
    bool has_files;
    TRY(open_folder(store, path, access, err) && find_stored_files(store, &has_files, err) &&
        check_database_exists(store, access, has_files, err));
    TRY(access < STORE_CREATE || make_folders(store, err));
    TRY(access < STORE_SERVE ||
        (stop_being_a_backup(store, err) && lock_out_other_servers(store, err)));
    AUTO(free) char *catalogue = text_format(err, "%s/" STORE_CATALOGUE, store->path);
    TRY(catalogue && (store->database = database_open(catalogue, access == STORE_READ, err)));
    TRY(check_store_id(store, has_files, err));
    TRY(access == STORE_READ || migrate(store, access, err));
    if (access < STORE_SERVE)
        return true;
    AUTO(free) char *files = text_format(err, "%s/" STORE_FILES, store->path);
    return files && (store->blobs = blobs_open(files, store->database, err));
}

Store *store_open_for(const char *path, StoreAccess access, Error *err) {
    umask(0077);
    AUTO(store_close) Store *store = NEW(Store, err);
    TRY(store);
    store->fd = store->lock_fd = -1;
    if (!open_parts(store, path, access, err))
        FAIL_CONTEXT(err, "data folder %s", path);
    return TAKE(store);
}

void store_close(Store *store) {
    if (!store)
        return;
    blobs_close(store->blobs);
    database_close(store->database);
    auto_close(&store->lock_fd);
    auto_close(&store->fd);
    free(store->path);
    free(store);
}
