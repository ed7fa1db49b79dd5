#include "storage/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistr.h>

#include "common/text.h"
#include "storage/files.h"
#include "storage/mounts.h"
#include "storage/store_files.h"

static bool fail_without_database(const Store *store, Error *err) {
    FAIL(err, ERR_CONFLICT,
         "there are stored files in %s, but the database that describes them is missing; restore "
         "it, name the data folder that has it, or choose other folders",
         store->files);
}

// SQLite's log needs memory and locks that are shared, which these do not promise.
static bool check_database_is_local(const char *path, Error *err) {
    AUTO(free) char *catalogue = text_format(err, "%s/" STORE_CATALOGUE, path);
    TRY(catalogue);
    const char *type = mount_network_type(catalogue);
    if (type)
        FAIL(err, ERR_INVALID,
             "it is on %s, where SQLite can corrupt the database; give --data a folder on a local "
             "disk, and `serve --files` one on %s. If it is in use, first move its " STORE_CATALOGUE
             "/ and admin.token to the local one, and give --files its " STORE_FILES "/",
             type, type);
    return true;
}

// Tasks get their paths in JSON.
static bool is_utf8(const char *path) {
    return !u8_check((const uint8_t *)path, strlen(path));
}

static bool open_folder(Store *store, const char *path, StoreAccess access, Error *err) {
    TRY(access < STORE_CREATE || file_make_folder(path, "it", err));
    if (!(store->path = realpath(path, nullptr)))
        FAIL_ERRNO(err, "cannot find it");
    if (!is_utf8(store->path))
        FAIL(err, ERR_INVALID, "its path is not UTF-8; choose another");
    if ((store->fd = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        FAIL_ERRNO(err, "cannot open it");
    return true;
}

// Comes before anything is created, so that a new database never stands in for a lost one.
static bool check_database_exists(const Store *store, StoreAccess access, Error *err) {
    // The files are looked for first: a server that is starting makes them last.
    bool has_files;
    TRY(store_files_any(store, &has_files, err));
    struct stat info = {};
    if (fstatat(store->fd, STORE_DATABASE, &info, 0) != 0 && errno != ENOENT)
        FAIL_ERRNO(err, "cannot read " STORE_DATABASE);
    if (info.st_size > 0)
        return true;
    if (faccessat(store->fd, STORE_BACKUP_MARK, F_OK, 0) == 0)
        FAIL(err, ERR_CONFLICT, "it is an unfinished backup; run `event-lstm backup` to it again");
    if (has_files)
        return fail_without_database(store, err);
    if (access < STORE_CREATE)
        FAIL(err, ERR_NOT_FOUND, "it holds no database; name the folder that the server uses");
    return true;
}

static bool make_catalogue(const Store *store, const char *path, Error *err) {
    // A folder that holds other things, or is another account's, keeps its mode. All that we put
    // into it is private by itself.
    if (file_folder_is_empty(store->path))
        chmod(store->path, 0700);
    TRY(file_make_folder(path, STORE_CATALOGUE, err));
    if (chmod(path, 0700) != 0)
        FAIL_ERRNO(err, "cannot make " STORE_CATALOGUE " private");
    return true;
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

// Unlike flock(), this lock is not shared with a child that is starting as the server is killed. It
// is with the files, so that it holds against another data folder's server, on any machine.
static bool lock_out_other_servers(Store *store, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/" FILES_LOCK, store->files);
    TRY(path);
    if ((store->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        FAIL_ERRNO(err, "cannot open %s", path);
    if (lockf(store->lock_fd, F_TLOCK, 0) == 0)
        return true;
    if (errno == EAGAIN || errno == EACCES)
        FAIL(err, ERR_CONFLICT,
             "another server is using its files, in %s; stop that one, or choose another folder",
             store->files);
    FAIL_ERRNO(err, "cannot lock %s, which needs a file system that is mounted with locks", path);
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

bool store_read_id(char id[ID_SIZE], const char *files, Error *err) {
    memset(id, 0, ID_SIZE);
    AUTO(free) char *path = text_format(err, "%s/" FILES_ID, files);
    TRY(path);
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 ? errno != ENOENT : read(fd, id, ID_SIZE - 1) < 0)
        FAIL_ERRNO(err, "cannot read %s", path);
    return true;
}

static bool check_store_id(const Store *store, Error *err) {
    bool has_files; // first, as above
    TRY(store_files_any(store, &has_files, err));
    int schema;
    AUTO(database_release) Connection *reader = database_read(store->database, err);
    TRY(reader && database_schema(reader, &schema, err));
    json_auto_t *expected =
        schema > 0 ? sql_value(reader, "SELECT json_quote(id) FROM store", NO_PARAMETERS, err)
                   : json_null();
    char id[ID_SIZE];
    TRY(expected && store_read_id(id, store->files, err));
    if (json_is_null(expected))
        return !has_files || fail_without_database(store, err);
    if (!id[0] && !has_files)
        FAIL(err, ERR_CONFLICT,
             "its files are not in %s; mount them, give `serve --files` their place, or restore a "
             "backup",
             store->files);
    if (strcmp(id, json_string_value(expected)) != 0)
        FAIL(err, ERR_CONFLICT,
             "the database and the files in %s do not belong together (the database has store id "
             "%s, the files have %s); restore both from one backup",
             store->files, json_string_value(expected), id[0] ? id : "none");
    return true;
}

static bool find_parts(Store *store, const char *path, const char *files, StoreAccess access,
                       Error *err) {
    // Reading is allowed anywhere: backups are kept on shares, and are a way off one.
    TRY(access == STORE_READ || check_database_is_local(path, err));
    TRY(open_folder(store, path, access, err) && store_files_choose(store, files, err));
    if (!is_utf8(store->files))
        FAIL(err, ERR_INVALID, "the path of its files is not UTF-8; choose another");
    return check_database_exists(store, access, err);
}

// The id is checked again under the lock, as another server may have claimed the files meanwhile.
static bool take_files(Store *store, Error *err) {
    return lock_out_other_servers(store, err) && check_store_id(store, err) &&
           store_files_link(store, err);
}

// Nothing is made among the files until they are known to be the database's. An empty mount point
// stays empty.
static bool open_parts(Store *store, StoreAccess access, Error *err) {
    AUTO(free) char *catalogue = text_format(err, "%s/" STORE_CATALOGUE, store->path);
    TRY(catalogue && (access < STORE_CREATE || make_catalogue(store, catalogue, err)));
    TRY(access < STORE_SERVE || stop_being_a_backup(store, err));
    TRY(store->database = database_open(catalogue, access == STORE_READ, err));
    TRY(check_store_id(store, err));
    TRY(access < STORE_CREATE || store_files_create(store, err));
    TRY(access < STORE_SERVE || take_files(store, err));
    TRY(access == STORE_READ || migrate(store, access, err));
    return access < STORE_SERVE || (store->blobs = blobs_open(store->files, store->database, err));
}

static Store *open_store(const char *path, const char *files, StoreAccess access, Error *err) {
    umask(0077);
    AUTO(store_close) Store *store = NEW(Store, err);
    TRY(store);
    store->fd = store->lock_fd = -1;
    if (!find_parts(store, path, files, access, err) || !open_parts(store, access, err))
        FAIL_CONTEXT(err, "data folder %s", path);
    return TAKE(store);
}

Store *store_open_for(const char *path, StoreAccess access, Error *err) {
    return open_store(path, nullptr, access, err);
}

Store *store_serve(const char *path, const char *files, Error *err) {
    return open_store(path, files, STORE_SERVE, err);
}

void store_close(Store *store) {
    if (!store)
        return;
    blobs_close(store->blobs);
    database_close(store->database);
    auto_close(&store->lock_fd);
    auto_close(&store->fd);
    free(store->files);
    free(store->path);
    free(store);
}
