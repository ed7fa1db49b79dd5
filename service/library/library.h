// What a server holds: recordings, datasets, jobs, models and artifacts in one data folder, and the
// workers that run its jobs. Every function is safe on any thread. Objects are returned as new
// references to the JSON that the API shows; part of a job is unparsed (see json_verbatim_text()).
#pragma once

#include <stdint.h>

#include "common/memory.h"
#include "service/events/export.h"
#include "service/options/fields.h"
#include "service/slurm/options.h"
#include "storage/files.h"
#include "storage/kind.h"
#include "storage/tokens.h"

typedef struct Library Library;

// For the process that reads an upload.
typedef struct {
    int64_t memory_bytes, cpu_seconds, output_bytes; // FIELD_UNSET to follow the upload's size
    int64_t stall_seconds;
} ImportLimits;

typedef struct {
    int64_t memory_bytes, seconds; // each may be FIELD_UNSET
} JobLimits;

typedef struct {
    const char *data;  // the data folder; created if it is missing
    const char *files; // its files; null for where they were last
    int64_t workers;   // jobs at once
    int64_t threads;   // for each job and each import
    int64_t max_upload_bytes;
    ImportLimits import;
    JobLimits job;
    SlurmOptions slurm;
    int64_t quota_bytes, max_queued_jobs; // for each user; the first may be FIELD_UNSET
    int64_t artifact_expiry_seconds;      // or FIELD_UNSET
    int64_t upload_expiry_seconds, idempotency_seconds;
} LibraryOptions;

// Migrates the database, takes up unfinished jobs and starts the workers.
Library *library_open(const LibraryOptions *options, Error *err);
// Ends every wait and watch, and stops the workers. Their jobs go on after the next start.
void library_drain(Library *library);
// Ends every import too.
void library_stop(Library *library);
void library_close(Library *library);
DEFINE_AUTO(Library, library_close)

// Who is calling. Another user's object is ERR_NOT_FOUND, unless it is shared or the caller is an
// admin. Changing an object that is only shared with the caller is ERR_FORBIDDEN.
typedef struct {
    Library *library;
    User user;
    const char *key;                   // makes a create safe to retry; null for none
    char fingerprint[SHA256_HEX_SIZE]; // of the request that has the key
} Caller;

// Each sets the caller's user, or is ERR_UNAUTHORIZED.
bool library_authenticate(Caller *caller, const char *token, Error *err);
bool library_authenticate_id(Caller *caller, const char *token_id, Error *err);
// The caller's name and role, its limits, and how much of them it uses.
json_t *library_describe_caller(const Caller *caller, Error *err);
// The id of what an earlier request with the caller's key has made, or JSON's null.
json_t *library_find_earlier(const Caller *caller, Error *err);
// On the first call for a data folder, makes the admin token, writes it to ADMIN_TOKEN_NAME there,
// and sets `created`.
#define ADMIN_TOKEN_NAME "admin.token"
bool library_ensure_admin_token(Library *library, bool *created, Error *err);

// {"jobs": {status: count}, "objects": {noun: count}, "stored_bytes", "free_bytes", "workers"}
json_t *library_statistics(Library *library, Error *err);

json_t *library_get(const Caller *caller, Kind kind, const char *id, Error *err);
// A number that is the same for as long as every object is, or VERSION_CHANGING.
uint64_t library_version(Library *library);
#define VERSION_CHANGING UINT64_MAX
// What a list takes: `limit`, `cursor`, and the kind's filters.
const Field *library_list_fields(Kind kind);
// {"items", "next"}, newest first. `query` is an object of library_list_fields(kind).
json_t *library_list(const Caller *caller, Kind kind, const json_t *query, Error *err);
// ERR_IN_USE if an unfinished job needs the object, or is the object.
bool library_delete(const Caller *caller, Kind kind, const char *id, Error *err);

// `changes` is an object that may hold "shared".
json_t *library_update(const Caller *caller, Kind kind, const char *id, const json_t *changes,
                       Error *err);

enum { MAX_NAME_BYTES = 255 };

typedef struct {
    int fd; // the caller closes it
    uint64_t bytes;
    char sha256[SHA256_HEX_SIZE];
    char name[MAX_NAME_BYTES + 1]; // to save it under; users' text
} Content;

// The stored file of any object but a job.
bool library_open_content(const Caller *caller, Content *content, Kind kind, const char *id,
                          Error *err);

// A recording's events as a .npy. `query` is an object of export_fields. `content` gets no file,
// and its sha256 stands for the bytes without being theirs.
Export *library_open_events(const Caller *caller, Content *content, const char *id,
                            const json_t *query, Error *err);

// A file on its way in. Freeing it removes whatever was not published.
typedef struct Upload Upload;

// `declared_bytes` is 0 if unknown. Too much for the limit or for the disk is refused at once.
Upload *upload_begin(const Caller *caller, uint64_t declared_bytes, Error *err);
bool upload_write(Upload *upload, const void *data, size_t size, Error *err);
// Of all that was written. No more may be.
bool upload_sha256(Upload *upload, char sha256[SHA256_HEX_SIZE], Error *err);
void upload_free(Upload *upload);
DEFINE_AUTO(Upload, upload_free)

// These read the upload in a child process, and return once the new object is durable. `name` is
// UTF-8 of at most MAX_NAME_BYTES, or null. `options` is an object of import_fields for a
// recording, and of dataset_fields for a dataset; null for none.
json_t *library_add_events(Kind kind, Upload *upload, const char *name, const json_t *options,
                           Error *err);
json_t *library_add_model(Upload *upload, const char *name, Error *err);

// A dataset of time ranges. `request` is the upload, parsed: {"name"?, "items"}.
json_t *library_cut_dataset(const Caller *caller, Upload *upload, const char *name,
                            const json_t *request, Error *err);

// A new recording from a stored one's file. It keeps the name and the options that are not given.
json_t *library_reread(const Caller *caller, const char *id, const char *name,
                       const json_t *options, Error *err);

// {"items", "next"}: a dataset's clips, in its order. `query` is an object of clip_list_fields.
extern const Field clip_list_fields[];
json_t *library_list_clips(const Caller *caller, const char *id, const json_t *query, Error *err);

// Checks the request and queues the job durably. With "reuse": true, it may return an earlier one.
json_t *library_submit_job(const Caller *caller, const json_t *request, Error *err);
// The job, once it has ended, `seconds` have passed or the library stops.
json_t *library_wait_job(const Caller *caller, const char *id, double seconds, Error *err);
// The job, cancelled. Cancelling again is no error; one that succeeded or failed is ERR_CONFLICT.
json_t *library_cancel_job(const Caller *caller, const char *id, Error *err);
