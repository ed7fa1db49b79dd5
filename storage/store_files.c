#include "storage/store_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/text.h"
#include "storage/files.h"

#define LINK_DRAFT STORE_FILES ".new"

static char *own_path(const Store *store, Error *err) {
    return text_format(err, "%s/" STORE_FILES, store->path);
}

static bool is_own(const Store *store) {
    struct stat own, chosen;
    return fstatat(store->fd, STORE_FILES, &own, 0) == 0 && stat(store->files, &chosen) == 0 &&
           own.st_dev == chosen.st_dev && own.st_ino == chosen.st_ino;
}

// Links on the way are not resolved: a cluster's nodes may know the folder by this name alone.
static char *absolute(const char *path, const char *base, Error *err) {
    return *path == '/' ? text_format(err, "%s", path) : text_format(err, "%s/%s", base, path);
}

static bool recall(Store *store, Error *err) {
    char target[PATH_MAX] = {};
    if (readlinkat(store->fd, STORE_FILES, target, sizeof target - 1) < 0)
        return (store->files = own_path(store, err));
    TRY(store->files = absolute(target, store->path, err));
    if (access(store->files, X_OK) != 0)
        FAIL_ERRNO(err,
                   "cannot reach its files; mount them, or give `serve --files` their new place. "
                   "They were in %s",
                   store->files);
    return true;
}

// The server makes the folder private and sweeps it, so it must be nobody else's.
static bool check_holds_nothing_else(const Store *store, Error *err) {
    json_auto_t *names = file_list(store->files, store->files, err);
    TRY(names);
    bool is_a_store = false, is_empty = true;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        is_a_store |= strcmp(name, FILES_ID) == 0 || strcmp(name, FILES_LOCK) == 0;
        is_empty &= strcmp(name, "lost+found") == 0;
    }
    AUTO(free) char *real = realpath(store->files, nullptr);
    if ((!is_a_store && !is_empty) || (real && strcmp(real, store->path) == 0))
        FAIL(err, ERR_CONFLICT,
             "%s holds other things; give --files a new or an empty folder, or the one that holds "
             "this server's files",
             store->files);
    return true;
}

// Two copies have one store id, so nothing would tell the stale one from the other.
static bool check_nothing_left_behind(const Store *store, Error *err) {
    AUTO(free) char *own = own_path(store, err);
    TRY(own);
    if (access(own, F_OK) == 0 && !file_folder_is_empty(own))
        FAIL(err, ERR_CONFLICT,
             "it has files in %s; move that folder to %s, or rename it if it has been copied there",
             own, store->files);
    return true;
}

bool store_files_choose(Store *store, const char *wanted, Error *err) {
    if (!wanted)
        return recall(store, err);
    AUTO(free) char *here = *wanted == '/' ? nullptr : getcwd(nullptr, 0);
    if (*wanted != '/' && !here)
        FAIL_ERRNO(err, "cannot find the current folder");
    TRY(store->files = absolute(wanted, here, err));
    return is_own(store) ||
           (check_holds_nothing_else(store, err) && check_nothing_left_behind(store, err));
}

bool store_files_any(const Store *store, bool *any, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/" FILES_BLOBS, store->files);
    TRY(path);
    bool listable = access(path, R_OK) == 0;
    if (!listable && errno != ENOENT)
        FAIL_ERRNO(err, "cannot read %s", path);
    *any = listable && !file_folder_is_empty(path);
    return true;
}

bool store_files_create(const Store *store, Error *err) {
    TRY(file_make_folder(store->files, store->files, err));
    // A share's folder may be another account's. All that we put into it is private by itself.
    if (chmod(store->files, 0700) != 0 && errno != EPERM)
        FAIL_ERRNO(err, "cannot make %s private", store->files);
    return true;
}

bool store_files_link(const Store *store, Error *err) {
    if (is_own(store))
        return true;
    unlinkat(store->fd, LINK_DRAFT, 0);
    unlinkat(store->fd, STORE_FILES, AT_REMOVEDIR); // the empty one that `token create` leaves
    if (symlinkat(store->files, store->fd, LINK_DRAFT) != 0 ||
        renameat(store->fd, LINK_DRAFT, store->fd, STORE_FILES) != 0 || fsync(store->fd) != 0)
        FAIL_ERRNO(err, "cannot link " STORE_FILES " to %s", store->files);
    return true;
}
