// The stored objects, as the JSON documents that the API shows.
#pragma once

#include <stdint.h>

#include "storage/database.h"
#include "storage/kind.h"

// Each is ERR_NOT_FOUND if there is no such object.
json_t *catalogue_get(Database *database, Kind kind, const char *id, Error *err);
// {"name", "bytes", "sha256", "blob"}, and any "events_blob". Not for jobs.
json_t *catalogue_locate(Database *database, Kind kind, const char *id, Error *err);
// ERR_IN_USE if an unfinished job needs the object, or is the object. A job takes its artifacts
// with it. The files stay until blobs_collect().
bool catalogue_delete(Database *database, Kind kind, const char *id, Error *err);

// A filter that is NULL lets everything through.
typedef struct {
    int64_t limit;
    const char *cursor; // an earlier page's "next"
    const char *name, *sha256, *status, *type, *job, *recording, *dataset, *model;
} ListQuery;

// {"items", "next"}, newest first.
json_t *catalogue_list(Database *database, Kind kind, const ListQuery *query, Error *err);

// Any object but a job, whose blobs are durable.
typedef struct {
    Kind kind;
    const json_t *document;
    const char *blob;
    const char *events_blob; // a recording's or a dataset's
} NewObject;

bool catalogue_add(Database *database, const NewObject *object, Error *err);

// For use inside a transaction.
bool catalogue_insert(Connection *writer, const NewObject *object, Error *err);
json_t *catalogue_find(Connection *connection, Kind kind, const char *id, Error *err);
