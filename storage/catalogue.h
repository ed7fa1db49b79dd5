// The stored objects, as the JSON documents that the API shows. A job's spec.recordings is
// left unparsed (see json_verbatim_text()), so that reading a job costs little however long it is.
#pragma once

#include <stdint.h>

#include "storage/kind.h"
#include "storage/users.h"

// A `viewer` is a user's name, and sees that user's objects and the shared ones. This sees all.
#define ANY_VIEWER nullptr

// Each is ERR_NOT_FOUND if there is no such object, or the viewer cannot see it.
json_t *catalogue_get(Database *database, const char *viewer, Kind kind, const char *id,
                      Error *err);
// {"name", "bytes", "sha256", "blob"}, and any "events_blob". Not for jobs.
json_t *catalogue_locate(Database *database, const char *viewer, Kind kind, const char *id,
                         Error *err);
// ERR_IN_USE if an unfinished job needs the object, or is the object. A job takes its artifacts
// with it. The files stay until blobs_collect().
bool catalogue_delete(Database *database, const char *viewer, Kind kind, const char *id,
                      Error *err);
bool catalogue_share(Database *database, Kind kind, const char *id, bool shared, Error *err);
// Deletes the artifacts whose time is up, and says whether there were any.
bool catalogue_expire(Database *database, bool *any, Error *err);
// {"jobs": {status: count}, "objects": {noun: count}, "stored_bytes"}
json_t *catalogue_statistics(Database *database, Error *err);

// A filter that is null lets everything through.
typedef struct {
    int64_t limit;
    const char *cursor; // an earlier page's "next"
    const char *name, *sha256, *status, *type, *job, *recording, *dataset, *model, *owner;
} ListQuery;

bool catalogue_check_cursor(const char *cursor, Error *err);
// {"items", "next"}, newest first.
json_t *catalogue_list(Database *database, const char *viewer, Kind kind, const ListQuery *query,
                       Error *err);

// Any object but a job, whose blobs are durable.
typedef struct {
    Kind kind;
    Creator creator;
    json_t *document; // gains "owner" and "shared"
    const char *blob;
    const char *events_blob; // a recording's or a dataset's
    const char *blob_owner;  // the object of this kind whose blob it shares, or null
    // A further change in the same transaction, before the quota is checked; `run` may be null.
    struct {
        bool (*run)(Connection *writer, void *context, Error *err);
        void *context;
    } with;
} NewObject;

// ERR_NOT_FOUND if the blob's owner has been deleted, and ERR_QUOTA if the object is too much.
bool catalogue_add(Database *database, const NewObject *object, Error *err);

// For use inside a transaction.
bool catalogue_insert(Connection *writer, const NewObject *object, Error *err);
// ERR_NOT_FOUND unless all exist. `ids` is the text of a JSON array.
bool catalogue_check_all(Connection *connection, Kind kind, const char *ids, Error *err);
json_t *catalogue_find(Connection *connection, const char *viewer, Kind kind, const char *id,
                       Error *err);
