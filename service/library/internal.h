// What the files of this folder share.
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "service/jobs/pool.h"
#include "service/library/intake/intake.h"
#include "service/library/janitor.h"
#include "service/library/jobs/cluster.h"
#include "service/library/jobs/feed.h"
#include "service/library/library.h"
#include "storage/store.h"

struct Library {
    LibraryOptions options;
    Store *store;
    Pool *pool; // of the local jobs
    Cluster *cluster;
    Feed *feed;
    pthread_mutex_t changing; // see jobs/changes.c
    Janitor *janitor;
    int stop_fd; // readable once the library stops

    pthread_mutex_t mutex; // guards the rest; never held across I/O that can block
    bool draining, stopping;
    int free_import_slots;
    pthread_cond_t import_slot_freed;
    LIST_HEAD(, Waiter) waiters;
    Intake intake;
};

// library.c
// To be called after a job has been queued.
void wake_workers(Library *library);

// callers.c
// The caller as the catalogue's `viewer`, and as the creator of an object.
const char *viewer_of(const Caller *caller);
Creator creator_of(const Caller *caller);
// The job's owner, who goes on seeing what the job needs even if that is shared no longer.
Caller job_caller(Library *library, const json_t *job);
// The bytes that the caller may still store, or INT64_MAX.
bool quota_room(const Caller *caller, int64_t *room_bytes, Error *err);
// The object, if the caller may change it.
json_t *get_to_change(const Caller *caller, Kind kind, const char *id, Error *err);

// documents.c: new objects as the API shows them. `file` holds "bytes" and "sha256".
json_t *recording_document(const char *name, json_t *description, const json_t *options,
                           json_t *file, Error *err);
json_t *dataset_document(const char *name, json_t *description, json_t *file, Error *err);
json_t *artifact_document(const Library *library, const char *job_id, json_t *file, Error *err);

typedef struct {
    const char *name;
    const char *job_id; // Null unless it was trained here
    bool builtin;       // then its name is its id
} ModelOrigin;
json_t *model_document(ModelOrigin origin, json_t *description, json_t *file, Error *err);

// objects.c
// Gives a running job its entry of `running`, which is from feed_progress().
void show_progress(json_t *job, const json_t *running);
// As catalogue_locate().
json_t *locate(const Caller *caller, Kind kind, const char *id, Error *err);
// The path of a recording's or a dataset's event file. Released with free().
char *events_path(const Caller *caller, Kind kind, const char *id, Error *err);
// For a file that would not open: if its object has been deleted meanwhile, that is the error.
void blame_deletion(const Caller *caller, Kind kind, const char *id, Error *err);
// {"file", "name"}: the object's event file if it has one, or else its stored file.
json_t *task_file(const Caller *caller, Kind kind, const char *id, Error *err);

// Rows for the fields of a list.
#define FILTER(member, text) {FIELD(ListQuery, member, FIELD_TEXT), .help = text}
#define PAGE_FIELDS                                                                                \
    {FIELD(ListQuery, limit, FIELD_INTEGER), .fallback = "100", .min = 1, .max = 1000,             \
     .help = "the most items on a page"},                                                          \
        FILTER(cursor, "the `next` of the page before"), FILTER(name, "only those of this name")

// intake/imports.c
typedef struct {
    const char *task, *folder;
    const json_t *spec, *inputs; // `spec` may be null
    uint64_t input_bytes;        // the limits grow with it
    const int *unsynced_fd;      // a file to sync while the child runs, or null
} Import;
ImportLimits import_limits(const Library *library, uint64_t input_bytes);
// Waits for a place in the lane, and returns the task's outcome.
json_t *run_import(const Caller *caller, const Import *import, Error *err);

// intake/uploads.c
// The name that a new object gets: `name`, checked, or a default.
const char *settle_name(const char *name, Kind kind, Error *err);
// Runs the import in the upload's folder, and publishes the upload with the event file.
json_t *upload_add_events(Upload *upload, Kind kind, const char *name, Import import, Error *err);

// intake/resumable.c
bool resumable_sweep(Library *library, Error *err);

// builtin.c
bool register_builtin_models(Library *library, Error *err);

// jobs/run.c
// The local pool's RunJob. The rest are its steps, which the cluster's workers take too.
void run_job(void *library, const Attempt *attempt);
// The job. ERR_CONFLICT if it has been cancelled.
json_t *job_to_run(Library *library, const Attempt *attempt, Error *err);
// Its task's request, without limits.
json_t *job_request(Library *library, json_t *job, Error *err);
// Adds the limits to `request`, and returns the task's outcome. The child is gone by then.
json_t *job_run_child(const Caller *owner, const Attempt *attempt, json_t *request,
                      const char *folder, Progress progress, Error *err);
// Ends the job as succeeded, with the outcome's files from `folder`.
bool job_publish(Library *library, const char *folder, const json_t *job, json_t *outcome,
                 Error *err);
// Records a failed try, unless the attempt is stopped. Whether this ended the job.
bool job_fail(Library *library, const Attempt *attempt, Error cause, bool retry_crash);

// jobs/changes.c: the calls of storage/queue.h and storage/catalogue.h, and the feed's news of
// them.
json_t *job_add(Library *library, const NewJob *new_job, Error *err);
bool job_claim(Library *library, bool on_cluster, char id[ID_SIZE], Error *err);
// For a job that has been on the cluster since before this server started.
void job_take_up(Library *library, const char *id);
// A failure is let pass: the job then shows its last place.
void job_place(Library *library, const char *id, const json_t *place);
bool job_hand_back(Library *library, const char *id, Error *err);
// A failure is let pass: on a full disk, the job's own record matters more than its curve.
void job_keep_losses(Library *library, const char *id);
bool job_retry(Library *library, const char *id, int max_tries, bool *queued, Error *err);
// The ending's progress is completed from the job's last.
bool job_end(Library *library, const char *id, Ending ending, Error *err);
bool job_share(const Caller *caller, const char *id, bool shared, Error *err);
bool job_delete(const Caller *caller, const char *id, Error *err);

// jobs/losses.c: the curve of a job that is not running.
json_t *stored_losses(const Caller *caller, const json_t *job, Error *err);

// jobs/watch.c
bool wake_revoked_watches(Library *library, Error *err);

// jobs/jobs.c
// Ends the waits for one job, or all waits from now on if `job_id` is null.
void wake_waiters(Library *library, const char *job_id);
bool job_has_status(const json_t *job, const char *status);
