// What the files of this folder share.
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "service/jobs/pool.h"
#include "service/library/library.h"
#include "storage/store.h"

struct Library {
    LibraryOptions options;
    Store *store;
    Pool *pool;
    int stop_fd; // readable once the library stops

    pthread_mutex_t mutex; // guards the rest; never held across I/O that can block
    bool stopping;
    int free_import_slots;
    pthread_cond_t import_slot_freed;
    LIST_HEAD(, Waiter) waiters;
};

// documents.c: new objects as the API shows them. `file` holds "bytes" and "sha256".
// `kind` is a recording or a dataset.
json_t *events_document(Kind kind, const char *name, json_t *description, json_t *file, Error *err);
json_t *artifact_document(const char *job_id, json_t *file, Error *err);

typedef struct {
    const char *name;
    const char *job_id; // NULL unless it was trained here
    bool builtin;       // then its name is its id
} ModelOrigin;
json_t *model_document(ModelOrigin origin, json_t *description, json_t *file, Error *err);

// objects.c: the path of a recording's or a dataset's event file. Released with free().
char *events_path(const Store *store, Kind kind, const char *id, Error *err);

// builtin.c
bool register_builtin_models(Library *library, Error *err);

// run.c: the pool's RunJob.
void run_job(void *library, const Attempt *attempt);

// jobs.c
// Ends the waits for one job, or for all if `job_id` is NULL.
void wake_waiters(Library *library, const char *job_id);
// The job's last progress as a finished job shows it, or NULL if it reported none.
json_t *final_progress(Library *library, const char *job_id);
bool job_has_status(const json_t *job, const char *status);
