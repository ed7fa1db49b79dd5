#include "service/admin/account.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <sys/stat.h>

#include "common/text.h"
#include "storage/files.h"
#include "storage/store.h"

// The folder itself may be another account's than the server's, so what a server made comes first.
// The files do not count: a share may hide them from root, or show another owner.
static bool find_owner(struct stat *owner, const char *data) {
    AUTO(close) int fd = open(data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fstatat(fd, STORE_DATABASE, owner, AT_SYMLINK_NOFOLLOW) == 0 ||
           fstatat(fd, STORE_CATALOGUE, owner, 0) == 0 || fstat(fd, owner) == 0;
}

static bool give_folder(const char *path, const struct stat *owner, Error *err) {
    AUTO(free) char *copy = text_format(err, "%s", path);
    TRY(copy);
    const char *parent = dirname(copy);
    TRY(access(parent, F_OK) == 0 || errno != ENOENT || give_folder(parent, owner, err));
    TRY(file_make_folder(path, path, err));
    if (file_folder_is_empty(path) && lchown(path, owner->st_uid, owner->st_gid) != 0)
        FAIL_ERRNO(err, "cannot give %s to the server's account", path);
    return true;
}

bool account_adopt(const char *data, const char *gift, Error *err) {
    struct stat owner;
    if (geteuid() != 0 || !find_owner(&owner, data) || owner.st_uid == 0)
        return true;
    AUTO(free) char *database = text_format(err, "%s/" STORE_DATABASE, data);
    TRY(database);
    if (access(database, F_OK) != 0) // a mistyped folder's owner gets nothing
        gift = nullptr;
    TRY(!gift || give_folder(gift, &owner, err));
    const struct passwd *account = getpwuid(owner.st_uid);
    gid_t group = account ? account->pw_gid : owner.st_gid;
    if ((account ? initgroups(account->pw_name, group) : setgroups(0, nullptr)) != 0 ||
        setgid(group) != 0 || setuid(owner.st_uid) != 0)
        FAIL_ERRNO(err, "cannot become the account that owns %s", data);
    if (gift && access(gift, X_OK) != 0)
        FAIL_ERRNO(err, "the server's account (uid %u) cannot reach %s", owner.st_uid, gift);
    return true;
}
