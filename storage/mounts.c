#include "storage/mounts.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

#include "common/memory.h"

// Those in digits are not in the kernel's header. `stat --file-system` knows them by these numbers.
static const struct {
    uint32_t magic;
    const char *name;
} network_types[] = {
    {NFS_SUPER_MAGIC, "NFS"},   {SMB_SUPER_MAGIC, "SMB"},     {SMB2_SUPER_MAGIC, "SMB"},
    {CIFS_SUPER_MAGIC, "CIFS"}, {CEPH_SUPER_MAGIC, "CephFS"}, {AFS_SUPER_MAGIC, "AFS"},
    {AFS_FS_MAGIC, "AFS"},      {0x0bd00bd0, "Lustre"},       {0x47504653, "GPFS"},
    {0x19830326, "BeeGFS"},     {0xaad7aaea, "PanFS"},
};

const char *mount_network_type(const char *path) {
    struct statfs info;
    if (statfs(path, &info) != 0) {
        TRY(errno == ENOENT);
        char copy[PATH_MAX];
        snprintf(copy, sizeof copy, "%s", path);
        const char *parent = dirname(copy);
        return strcmp(parent, path) != 0 ? mount_network_type(parent) : nullptr;
    }
    for (size_t i = 0; i < COUNT_OF(network_types); i++)
        if (network_types[i].magic == (uint32_t)info.f_type)
            return network_types[i].name;
    return nullptr;
}
