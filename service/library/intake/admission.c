// Whether an upload fits: the server's limit, the disk, and its user's quota.
#include "service/library/intake/incoming.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/lock.h"

enum { WRITEBACK_BYTES = 8 << 20 };

bool check_upload_size(const Library *library, uint64_t bytes, Error *err) {
    if (bytes > (uint64_t)library->options.max_upload_bytes)
        FAIL(err, ERR_TOO_LARGE,
             "the upload is over this server's limit of %" PRId64 " bytes (--max-upload-bytes)",
             library->options.max_upload_bytes);
    return true;
}

bool check_upload_room(const Library *library, uint64_t bytes, Error *err) {
    uint64_t free_bytes = file_free_space(library->store->files);
    free_bytes -= MIN(free_bytes, (uint64_t)SPARE_DISK_BYTES);
    if (bytes > free_bytes)
        FAIL(err, ERR_NO_SPACE,
             "the server's disk has no room for the upload (%" PRIu64
             " bytes are free); delete recordings or jobs",
             free_bytes);
    return true;
}

bool write_back(const Library *library, int fd, uint64_t end, uint64_t *written_back_bytes,
                Error *err) {
    uint64_t waiting = end - *written_back_bytes;
    if (waiting < WRITEBACK_BYTES)
        return true;
    sync_file_range(fd, (off_t)*written_back_bytes, (off_t)waiting, SYNC_FILE_RANGE_WRITE);
    *written_back_bytes = end;
    TRY(check_upload_room(library, 1, err));
    file_reserve(fd, WRITEBACK_BYTES);
    return true;
}

// A retry and the request that it repeats make one object between them, so one twin is left out.
static uint64_t claimed_by_others(const Claim *wanted, const Claim *own) {
    uint64_t bytes = 0, twin_bytes = 0;
    const Claim *claim;
    LIST_FOREACH(claim, &wanted->library->intake.claims, link) {
        if (claim == own || strcmp(claim->user.name, wanted->user.name) != 0)
            continue;
        bytes += claim->bytes;
        if (*wanted->key_sha256 && strcmp(claim->key_sha256, wanted->key_sha256) == 0)
            twin_bytes = claim->bytes;
    }
    return bytes - twin_bytes;
}

bool claim_quota(const Caller *caller, Claim *own, uint64_t bytes, Error *err) {
    Library *library = caller->library;
    if (library->options.quota_bytes == FIELD_UNSET || bytes <= (own ? own->bytes : 0))
        return true;
    int64_t room_bytes;
    TRY(quota_room(caller, &room_bytes, err));
    Claim wanted = {.library = library, .user = caller->user};
    TRY(!caller->key || sha256_of(wanted.key_sha256, caller->key, strlen(caller->key), err));
    LOCKED(&library->mutex);
    uint64_t left = (uint64_t)room_bytes;
    uint64_t claimed = claimed_by_others(&wanted, own);
    if (bytes + claimed > left)
        FAIL(err, ERR_QUOTA,
             "the upload would take you past your quota of %" PRId64
             " bytes (--quota-bytes), of which %" PRIu64
             " are left%s; delete recordings, datasets, "
             "jobs or unfinished uploads",
             library->options.quota_bytes, left - MIN(left, claimed),
             claimed ? " beside your other uploads in progress" : "");
    if (!own)
        return true;
    if (!own->library) {
        *own = wanted;
        LIST_INSERT_HEAD(&library->intake.claims, own, link);
    }
    own->bytes = bytes;
    return true;
}

void claim_release(Claim *claim) {
    if (!claim->library)
        return;
    LOCKED(&claim->library->mutex);
    LIST_REMOVE(claim, link);
    *claim = (Claim){};
}
