// Uploads that arrive over several requests, and outlive the server. They are returned as the API
// shows them (storage/partial_uploads.h). An offset that is shown is durable.
#pragma once

#include "service/library/library.h"
#include "storage/partial_uploads.h"

// The length counts against the caller's quota from now on.
json_t *resumable_create(const Caller *caller, const NewUpload *upload, Error *err);
json_t *resumable_get(const Caller *caller, const char *id, Error *err);
// Touches `err` only if the answer is no.
bool resumable_exists(const Caller *caller, const char *id, Error *err);
// {"items", "next"}, newest first. `query` is an object of resumable_list_fields.
extern const Field resumable_list_fields[];
json_t *resumable_list(const Caller *caller, const json_t *query, Error *err);
bool resumable_delete(const Caller *caller, const char *id, Error *err);
// Tus-Max-Size.
int64_t resumable_max_bytes(const Library *library);

// One request's bytes. Freeing it keeps those that have arrived.
typedef struct Transfer Transfer;

typedef struct {
    int64_t offset;          // ERR_CONFLICT unless the upload is there
    int64_t length;          // settles a deferred one; or LENGTH_DEFERRED
    uint64_t declared_bytes; // 0 if unknown
    // The client has yet to learn the upload's id, so the upload goes unless the transfer finishes.
    bool all_or_nothing;
    // The client sends the start of the upload again. If any is there, the bytes are only compared.
    bool repeats;
} TransferPlan;

// Takes over from any transfer in progress, which fails from then on.
Transfer *transfer_begin(const Caller *caller, const char *id, TransferPlan plan, Error *err);
bool transfer_write(Transfer *transfer, const void *data, size_t size, Error *err);
// The upload, once the bytes are durable.
json_t *transfer_finish(Transfer *transfer, Error *err);
void transfer_free(Transfer *transfer);
DEFINE_AUTO(Transfer, transfer_free)

// A finished upload, for library_add_events() or library_add_model(). It is gone once they succeed.
// ERR_CONFLICT if bytes are missing.
Upload *upload_adopt(const Caller *caller, const char *id, Error *err);
// The name in an adopted upload's metadata, or null.
const char *upload_name(const Upload *upload);
