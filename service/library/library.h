// What a server holds: recordings, datasets, jobs, models and artifacts in one data folder, and the
// workers that run its jobs. Every function is safe on any thread. Objects are returned as new
// references to the JSON that the API shows; part of a job is unparsed (see json_verbatim_text()).
#pragma once

#include <stdint.h>

#include "common/memory.h"
#include "service/events/export.h"
#include "service/options/fields.h"
#include "storage/files.h"
#include "storage/kind.h"

typedef struct Library Library;

// For the process that reads an upload.
typedef struct {
    int64_t memory_bytes, cpu_seconds, output_bytes; // FIELD_UNSET to follow the upload's size
    int64_t stall_seconds;
} ImportLimits;

typedef struct {
    const char *data; // the data folder; created if it is missing
    int64_t workers;  // jobs at once
    int64_t threads;  // for each job and each import
    int64_t max_upload_bytes;
    ImportLimits import;
} LibraryOptions;

// Migrates the database, takes up unfinished jobs and starts the workers.
Library *library_open(const LibraryOptions *options, Error *err);
// Ends every wait and import, and stops the workers. Their jobs run again after the next start.
void library_stop(Library *library);
void library_close(Library *library);
DEFINE_AUTO(Library, library_close)

// Passes if `token` is a valid one; else ERR_UNAUTHORIZED.
bool library_authenticate(Library *library, const char *token, Error *err);
// On the first call for a data folder, makes the admin token, writes it to ADMIN_TOKEN_NAME there,
// and sets `created`.
#define ADMIN_TOKEN_NAME "admin.token"
bool library_ensure_admin_token(Library *library, bool *created, Error *err);

json_t *library_get(Library *library, Kind kind, const char *id, Error *err);
// A number that is the same for as long as every object is, or VERSION_CHANGING.
uint64_t library_version(Library *library);
#define VERSION_CHANGING UINT64_MAX
// What a list takes: `limit`, `cursor`, and the kind's filters.
const Field *library_list_fields(Kind kind);
// {"items", "next"}, newest first. `query` is an object of library_list_fields(kind).
json_t *library_list(Library *library, Kind kind, const json_t *query, Error *err);
// ERR_IN_USE if an unfinished job needs the object, or is the object.
bool library_delete(Library *library, Kind kind, const char *id, Error *err);

enum { MAX_NAME_BYTES = 255 };

typedef struct {
    int fd; // the caller closes it
    uint64_t bytes;
    char sha256[SHA256_HEX_SIZE];
    char name[MAX_NAME_BYTES + 1]; // to save it under; users' text
} Content;

// The stored file of any object but a job.
bool library_open_content(Library *library, Content *content, Kind kind, const char *id,
                          Error *err);

// A recording's events as a .npy. `query` is an object of export_fields. `content` gets no file,
// and its sha256 stands for the bytes without being theirs.
Export *library_open_events(Library *library, Content *content, const char *id, const json_t *query,
                            Error *err);

// A file on its way in. Freeing it removes whatever was not published.
typedef struct Upload Upload;

// `declared_bytes` is 0 if unknown. Too much for the limit or for the disk is refused at once.
Upload *upload_begin(Library *library, uint64_t declared_bytes, Error *err);
bool upload_write(Upload *upload, const void *data, size_t size, Error *err);
void upload_free(Upload *upload);
DEFINE_AUTO(Upload, upload_free)

// These read the upload in a child process, and return once the new object is durable. `name` is
// UTF-8 of at most MAX_NAME_BYTES, or NULL. `options` is an object of import_fields for a
// recording, and of dataset_fields for a dataset; NULL for none.
json_t *library_add_events(Kind kind, Upload *upload, const char *name, const json_t *options,
                           Error *err);
json_t *library_add_model(Upload *upload, const char *name, Error *err);

// A dataset of time ranges. `request` is the upload, parsed: {"name"?, "items"}.
json_t *library_cut_dataset(Library *library, Upload *upload, const char *name,
                            const json_t *request, Error *err);

// A new recording from a stored one's file. It keeps the name and the options that are not given.
json_t *library_reread(Library *library, const char *id, const char *name, const json_t *options,
                       Error *err);

// {"items", "next"}: a dataset's clips, in its order. `query` is an object of clip_list_fields.
extern const Field clip_list_fields[];
json_t *library_list_clips(Library *library, const char *id, const json_t *query, Error *err);

// Checks the request and queues the job durably.
json_t *library_submit_job(Library *library, const json_t *request, Error *err);
// The job, once it has ended, `seconds` have passed or the library stops.
json_t *library_wait_job(Library *library, const char *id, double seconds, Error *err);
// The job, cancelled. Cancelling again is no error; one that succeeded or failed is ERR_CONFLICT.
json_t *library_cancel_job(Library *library, const char *id, Error *err);
