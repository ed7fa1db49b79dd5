// What plain and resumable uploads share.
#pragma once

#include "service/library/intake/resumable.h"
#include "service/library/internal.h"

// admission.c
// ERR_TOO_LARGE past --max-upload-bytes.
bool check_upload_size(const Library *library, uint64_t bytes, Error *err);
// ERR_NO_SPACE unless the disk can take that many more.
bool check_upload_room(const Library *library, uint64_t bytes, Error *err);
// Call after each write to a file that is now written up to `end`. Sets the disk to work now and
// then, so that little is left for the last sync, and stops short of the disk's last bytes.
bool write_back(const Library *library, int fd, uint64_t end, uint64_t *written_back_bytes,
                Error *err);
// ERR_QUOTA unless the caller may store `bytes` more. Its claims count too, but for `own`, which
// may be null, and otherwise grows to `bytes`.
typedef struct Claim Claim;
bool claim_quota(const Caller *caller, Claim *own, uint64_t bytes, Error *err);
void claim_release(Claim *claim);

// The part of a user's quota that a plain upload in progress has spoken for. All zero at first.
struct Claim {
    Library *library; // Null unless it is listed
    User user;
    char key_sha256[SHA256_HEX_SIZE]; // empty if the request has no key
    uint64_t bytes;
    LIST_ENTRY(Claim) link;
};

// holds.c: a resumable upload does not expire while it is held.
typedef struct Hold {
    Library *library;
    char id[ID_SIZE];
    int holders; // guarded by the library's mutex, like `link`
    LIST_ENTRY(Hold) link;

    pthread_mutex_t mutex; // guards the upload's file and its row, `writer`, and all in that
    Transfer *writer;      // the one that may write, or null
} Hold;

// ERR_NOT_FOUND unless the caller can see the upload.
Hold *hold_take(const Caller *caller, const char *id, Error *err);
void hold_release(Hold *hold);
DEFINE_AUTO(Hold, hold_release)
// partial_expire(), unless the upload is held.
bool expire_unless_held(Library *library, const char *id, Error *err);

// transfers.c; the first two need the hold's mutex.
// The upload, once all that its writer has received is durable.
json_t *hold_describe(Hold *hold, Error *err);
// Makes any writer fail from now on, with `cause`.
void hold_dismiss_writer(Hold *hold, const Error *cause);
// Waits a moment for the last bytes of a transfer whose client has gone.
void hold_await_quiet(Hold *hold);
