#include "storage/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistr.h>

#include "common/text.h"
#include "storage/files.h"

static char *private_folder(const Store *store, const char *name, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/%s", store->path, name);
    TRY(path && file_make_folder(path, name, err));
    if (chmod(path, 0700) != 0)
        FAIL_ERRNO(err, "cannot make %s private", name);
    return TAKE(path);
}

// Unlike flock(), this lock is not shared with a child that is starting as the server is killed.
static bool lock_out_other_servers(Store *store, const char *folder, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/server.lock", folder);
    TRY(path);
    store->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock_fd >= 0 && lockf(store->lock_fd, F_TLOCK, 0) == 0)
        return true;
    if (store->lock_fd >= 0 && (errno == EAGAIN || errno == EACCES))
        FAIL(err, ERR_CONFLICT, "another server is using it; stop that one, or choose another");
    FAIL_ERRNO(err, "cannot lock it");
}

static bool open_parts(Store *store, const char *path, Error *err) {
    TRY(file_make_folder(path, "it", err));
    if (!(store->path = realpath(path, NULL)))
        FAIL_ERRNO(err, "cannot find it");
    // Tasks get their paths in JSON.
    if (u8_check((const uint8_t *)store->path, strlen(store->path)))
        FAIL(err, ERR_INVALID, "its path is not UTF-8; choose another");
    // A folder that holds other things, or is another account's, keeps its mode. All that we put
    // into it is private by itself.
    if (file_folder_is_empty(store->path))
        chmod(store->path, 0700);
    AUTO(free) char *files = private_folder(store, "files", err);
    TRY(files && lock_out_other_servers(store, files, err));
    AUTO(free) char *catalogue = private_folder(store, "catalogue", err);
    TRY(catalogue && (store->database = database_open(catalogue, err)));
    store->blobs = blobs_open(files, store->database, err);
    return store->blobs != NULL;
}

Store *store_open(const char *path, Error *err) {
    AUTO(store_close) Store *store = NEW(Store, err);
    TRY(store);
    store->lock_fd = -1;
    if (!open_parts(store, path, err))
        FAIL_CONTEXT(err, "data folder %s", path);
    return TAKE(store);
}

void store_close(Store *store) {
    if (!store)
        return;
    blobs_close(store->blobs);
    database_close(store->database);
    auto_close(&store->lock_fd);
    free(store->path);
    free(store);
}
