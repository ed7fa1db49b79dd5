// Resumable uploads: a row each, and a file in files/uploads/. The row says how much of the file
// counts. An upload is shown as {"id", "name", "owner", "offset", "length", "metadata",
// "created_at", "expires_at"}.
#pragma once

#include "storage/catalogue.h"
#include "storage/store.h"

enum { LENGTH_DEFERRED = -1, MAX_UPLOADS_PER_USER = 1000 };

typedef struct {
    int64_t length;              // or LENGTH_DEFERRED
    const char *name, *metadata; // each may be null
} NewUpload;

// Adds it durably, with an empty file, and charges its length to the creator.
json_t *partial_add(const Store *store, const Creator *creator, const NewUpload *upload,
                    int64_t expiry_seconds, Error *err);
// ERR_NOT_FOUND too if it is not the viewer's, or has lost its file, as it does in a backup.
json_t *partial_get(const Store *store, const char *viewer, const char *id, Error *err);
// {"items", "next"}, newest first. Of the filters, it reads `name` and `owner`.
json_t *partial_list(const Store *store, const char *viewer, const ListQuery *query, Error *err);
// `id` is one that the database has given. Released with free().
char *partial_path(const Store *store, const char *id, Error *err);

typedef struct {
    int64_t offset; // the file is synced up to here
    int64_t length; // or LENGTH_DEFERRED
    int64_t expiry_seconds;
} UploadProgress;

// Durable. ERR_QUOTA if the upload now weighs more, and too much for its owner.
bool partial_record(const Store *store, const Creator *owner, const char *id,
                    UploadProgress progress, Error *err);

// Deletes the upload and its file.
bool partial_delete(const Store *store, const char *id, Error *err);
// For use inside a transaction. The file stays until partial_collect().
bool partial_release(Connection *writer, const char *id, Error *err);
// Removes the file of an upload that has been released.
bool partial_collect(const Store *store, const char *id, Error *err);

// The ids of the uploads that have expired, or have been released but not collected.
json_t *partial_due(const Store *store, Error *err);
// Deletes one of them, unless it has been written to since.
bool partial_expire(const Store *store, const char *id, Error *err);
// Deletes the viewer's uploads that have lost their files.
bool partial_forget_lost(const Store *store, const char *viewer, Error *err);
// At the start: removes the empty files that a crash in partial_add() has left.
bool partial_sweep_empty(const Store *store, Error *err);
