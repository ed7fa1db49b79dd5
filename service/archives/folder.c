#include "service/archives/folder.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

DEFINE_AUTO(FTS, fts_close)

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool visit_file(const FTSENT *file, const char *name, Unpacking *unpacking,
                       EntryVisit *visit, void *context, Error *err) {
    errno = file->fts_errno;
    if (file->fts_info == FTS_DNR || file->fts_info == FTS_ERR || file->fts_info == FTS_NS)
        FAIL_ERRNO(err, "cannot read \"%.200s\"", *name ? name : ".");
    TRY(unpacking_add_entry(&unpacking->files, err));
    if (file->fts_info != FTS_F)
        return visit(context, &(Entry){ENTRY_SPECIAL, name, nullptr, nullptr}, err);
    TRY(unpacking_add_bytes(&unpacking->declared_bytes, (uint64_t)file->fts_statp->st_size, err));
    AUTO(source_close) Source *source = source_open(file->fts_path, unpacking->scratch, err);
    if (!source)
        FAIL_CONTEXT(err, "\"%.200s\"", name);
    return visit(context, &(Entry){ENTRY_FILE, name, nullptr, source}, err);
}

bool folder_walk(const char *path, Unpacking *unpacking, EntryVisit *visit, void *context,
                 Error *err) {
    struct stat scratch;
    AUTO(fts_close) FTS *tree = fts_open((char *[]){(char *)path, nullptr}, FTS_LOGICAL, by_name);
    if (!tree || stat(unpacking->scratch, &scratch) != 0)
        FAIL_ERRNO(err, "cannot read the folder");
    for (FTSENT *file; (file = fts_read(tree));) {
        if (file->fts_info == FTS_D) {
            TRY(unpacking_add_entry(&unpacking->folders, err));
            // Our own output may lie inside the folder.
            if (file->fts_statp->st_ino == scratch.st_ino &&
                file->fts_statp->st_dev == scratch.st_dev)
                fts_set(tree, file, FTS_SKIP);
        } else if (file->fts_info != FTS_DP) {
            AUTO(free) char *name = entry_clean_name(file->fts_path + strlen(path), err);
            TRY(name && visit_file(file, name, unpacking, visit, context, err));
        }
    }
    if (errno != 0)
        FAIL_ERRNO(err, "cannot read the folder");
    return true;
}
