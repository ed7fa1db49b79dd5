// Every change to a job. Each holds `changing` from before its commit until the feed has it, so
// that events come in the order of the changes, and a snapshot lies between two of them.
#include "service/library/internal.h"

#include "common/json.h"
#include "common/lock.h"

// For a job that has stopped running, or left the queue without.
static void announce(Library *library, const char *id) {
    json_auto_t *job =
        catalogue_get(library->store->database, ANY_VIEWER, KIND_JOB, id, &(Error){});
    if (job)
        feed_status(library->feed, job);
    else
        feed_lose(library->feed, id);
}

json_t *job_add(Library *library, const NewJob *new_job, Error *err) {
    LOCKED(&library->changing);
    json_t *job = queue_add(library->store->database, new_job, err);
    if (job && !json_is_true(json_object_get(job, "reused")))
        feed_status(library->feed, job);
    return job;
}

static void announce_start(Library *library, const char *id) {
    Database *database = library->store->database;
    Error err;
    json_auto_t *job = catalogue_get(database, ANY_VIEWER, KIND_JOB, id, &err);
    json_auto_t *losses = queue_losses(database, id, &(Error){});
    if (job && job_has_status(job, "running"))
        feed_start(library->feed, job, losses);
    else if (!job && err.code != ERR_NOT_FOUND)
        feed_lose(library->feed, id);
}

bool job_claim(Library *library, bool on_cluster, char id[ID_SIZE], Error *err) {
    int64_t places = on_cluster ? library->options.slurm.max_jobs : library->options.workers;
    LOCKED(&library->changing);
    TRY(queue_claim(library->store->database, on_cluster, (size_t)places, id, err));
    if (*id)
        announce_start(library, id);
    return true;
}

void job_take_up(Library *library, const char *id) {
    LOCKED(&library->changing);
    announce_start(library, id);
}

void job_place(Library *library, const char *id, const json_t *place) {
    Database *database = library->store->database;
    LOCKED(&library->changing);
    if (!queue_place(database, id, place, &(Error){}))
        return;
    json_auto_t *running = feed_progress(library->feed);
    json_auto_t *job = catalogue_get(database, ANY_VIEWER, KIND_JOB, id, &(Error){});
    show_progress(job, running);
    if (job && job_has_status(job, "running"))
        feed_update(library->feed, job);
}

bool job_hand_back(Library *library, const char *id, Error *err) {
    LOCKED(&library->changing);
    job_keep_losses(library, id);
    TRY(queue_hand_back(library->store->database, id, cluster_threshold(library), err));
    announce(library, id);
    return true;
}

void job_keep_losses(Library *library, const char *id) {
    json_auto_t *losses = feed_losses(library->feed, id);
    if (curve_json_count(losses) > 0)
        queue_keep_losses(library->store->database, id, losses, &(Error){});
}

bool job_retry(Library *library, const char *id, int max_tries, bool *queued, Error *err) {
    LOCKED(&library->changing);
    job_keep_losses(library, id);
    TRY(queue_retry(library->store->database, id, max_tries, queued, err));
    if (*queued)
        announce(library, id);
    return true;
}

// The job's last progress as a finished job shows it, or null if there is none.
static json_t *final_progress(Library *library, const char *id, const json_t *given) {
    json_auto_t *running = feed_progress(library->feed);
    json_t *last = json_object_get(running, id);
    json_object_set_new(last, "eta_s", json_null());
    json_t *progress = json_copy((json_t *)given) ?: json_incref(last);
    json_object_update_missing(progress, last);
    return progress;
}

bool job_end(Library *library, const char *id, Ending ending, Error *err) {
    LOCKED(&library->changing);
    feed_hold(library->feed, id, true);
    job_keep_losses(library, id);
    json_auto_t *progress = final_progress(library, id, ending.progress);
    ending.progress = progress;
    if (!queue_end(library->store->database, id, &ending, err))
        LEAVE_AFTER(feed_hold(library->feed, id, false));
    announce(library, id);
    return true;
}

bool job_share(const Caller *caller, const char *id, bool shared, Error *err) {
    Library *library = caller->library;
    LOCKED(&library->changing);
    json_auto_t *job = library_get(caller, KIND_JOB, id, err);
    TRY(job && catalogue_share(library->store->database, KIND_JOB, id, shared, err));
    if (json_is_true(json_object_get(job, "shared")) == shared)
        return true;
    json_object_set_new(job, "shared", json_boolean(shared));
    json_auto_t *later = library_get(caller, KIND_JOB, id, err); // its artifacts have changed too
    feed_sharing(library->feed, later ? later : job);
    return true;
}

bool job_delete(const Caller *caller, const char *id, Error *err) {
    Library *library = caller->library;
    LOCKED(&library->changing);
    json_auto_t *job = library_get(caller, KIND_JOB, id, err);
    TRY(job && catalogue_delete(library->store->database, viewer_of(caller), KIND_JOB, id, err));
    feed_deleted(library->feed, job);
    return true;
}
