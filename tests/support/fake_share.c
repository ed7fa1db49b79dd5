// A library to preload, which makes the folder $SHARE_FOLDER look like another file system: its
// type is $SHARE_MAGIC, and it has $SHARE_FREE_BYTES free.
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#define REAL(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))

static const char *setting(const char *name) {
    return getenv(name) ?: "0";
}

static bool is_on_share(const char *path) {
    char real[PATH_MAX];
    const char *share = setting("SHARE_FOLDER");
    return realpath(path, real) && strncmp(real, share, strlen(share)) == 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

int statfs64(const char *path, struct statfs64 *info) {
    int status = REAL(statfs64)(path, info);
    if (status == 0 && is_on_share(path))
        info->f_type = strtol(setting("SHARE_MAGIC"), nullptr, 0);
    return status;
}

int statvfs64(const char *path, struct statvfs64 *info) {
    int status = REAL(statvfs64)(path, info);
    if (status == 0 && is_on_share(path))
        info->f_bavail = strtoul(setting("SHARE_FREE_BYTES"), nullptr, 0) / info->f_frsize;
    return status;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
