// What clients do with jobs: submit, wait and cancel.
#include "service/library/internal.h"

#include <math.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/lock.h"
#include "service/jobs/cost.h"
#include "service/jobs/spec.h"

bool job_has_status(const json_t *job, const char *status) {
    return strcmp(json_text_at(job, "status"), status) == 0;
}

typedef struct {
    const Caller *caller;
    json_t *ids; // of the objects that the spec has looked up, by their kind's noun
} Needs;

static bool add_need(Needs *needs, Kind kind, const char *id, Error *err) {
    const char *noun = kind_noun(kind);
    if (!json_object_get(needs->ids, noun))
        json_object_set_new(needs->ids, noun, json_array());
    if (json_array_append_new(json_object_get(needs->ids, noun), json_string(id)) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

static json_t *look_up(Needs *needs, Kind kind, const char *id, Error *err) {
    TRY(add_need(needs, kind, id, err));
    return library_get(needs->caller, kind, id, err);
}

static char *look_up_dataset(void *context, const char *id, Error *err) {
    Needs *needs = context;
    TRY(add_need(needs, KIND_DATASET, id, err));
    return events_path(needs->caller, KIND_DATASET, id, err);
}

static json_t *look_up_recording(void *needs, const char *id, Error *err) {
    return look_up(needs, KIND_RECORDING, id, err);
}

static json_t *look_up_model(void *needs, const char *id, Error *err) {
    return look_up(needs, KIND_MODEL, id, err);
}

json_t *library_submit_job(const Caller *caller, const json_t *request, Error *err) {
    Library *library = caller->library;
    json_auto_t *ids = json_object();
    Needs needs = {caller, ids};
    Lookup lookup = {.recording = look_up_recording,
                     .model = look_up_model,
                     .dataset = look_up_dataset,
                     .context = &needs};
    NewJob new_job = {.creator = creator_of(caller),
                      .needs = ids,
                      .reuse = json_is_true(json_object_get(request, "reuse")),
                      .max_queued = library->options.max_queued_jobs};
    json_auto_t *spec = job_spec_resolve(request, &lookup, &new_job.core_seconds, err);
    TRY(new_job.spec = spec);
    new_job.is_short = new_job.core_seconds < SHORT_JOB_SECONDS;
    new_job.on_cluster = new_job.core_seconds >= cluster_threshold(library);
    json_t *job = job_add(library, &new_job, err);
    wake_workers(library);
    return job;
}

typedef struct Waiter {
    LIST_ENTRY(Waiter) link;
    const char *job_id;
    pthread_cond_t changed;
    bool woken;
} Waiter;

void wake_waiters(Library *library, const char *job_id) {
    LOCKED(&library->mutex);
    library->draining |= !job_id;
    for (Waiter *waiter = LIST_FIRST(&library->waiters); waiter; waiter = LIST_NEXT(waiter, link))
        if (!job_id || strcmp(waiter->job_id, job_id) == 0) {
            waiter->woken = true;
            pthread_cond_signal(&waiter->changed);
        }
}

static void add_waiter(Library *library, Waiter *waiter) {
    LOCKED(&library->mutex);
    waiter->woken = library->draining;
    LIST_INSERT_HEAD(&library->waiters, waiter, link);
}

static void wait_and_leave(Library *library, Waiter *waiter, double seconds) {
    double end_s = clock_seconds() + fmin(seconds, INT32_MAX);
    struct timespec end = {(time_t)end_s, (long)(1e9 * (end_s - floor(end_s)))};
    LOCKED(&library->mutex);
    while (seconds > 0 && !waiter->woken &&
           pthread_cond_clockwait(&waiter->changed, &library->mutex, CLOCK_MONOTONIC, &end) == 0)
        continue;
    LIST_REMOVE(waiter, link);
    pthread_cond_destroy(&waiter->changed);
}

json_t *library_wait_job(const Caller *caller, const char *id, double seconds, Error *err) {
    // It joins before it looks, so that the job cannot end unseen in between.
    Waiter waiter = {.job_id = id, .changed = PTHREAD_COND_INITIALIZER};
    add_waiter(caller->library, &waiter);
    json_auto_t *job = library_get(caller, KIND_JOB, id, err);
    bool waits = seconds > 0 && json_is_null(json_object_get(job, "finished_at"));
    wait_and_leave(caller->library, &waiter, waits ? seconds : 0);
    return waits ? library_get(caller, KIND_JOB, id, err) : TAKE(job);
}

json_t *library_cancel_job(const Caller *caller, const char *id, Error *err) {
    Library *library = caller->library;
    json_auto_t *before = get_to_change(caller, KIND_JOB, id, err);
    TRY(before);
    if (job_end(library, id, (Ending){.status = "cancelled"}, err)) {
        pool_cancel(library->pool, id);
        cluster_cancel(library->cluster, id);
        job_folder_release(library->store->blobs, id);
        wake_waiters(library, id);
    } else {
        TRY(err->code == ERR_CONFLICT);
    }
    json_auto_t *job = library_get(caller, KIND_JOB, id, err);
    if (job && !job_has_status(job, "cancelled"))
        FAIL(err, ERR_CONFLICT, "job %s has already %s, so there is nothing to cancel", id,
             json_text_at(job, "status"));
    return TAKE(job);
}
