// A worker's side of a job: the task's request, its child process, and the record of how it ended.
#include "service/library/internal.h"

#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/log.h"
#include "common/text.h"
#include "service/jobs/reports.h"
#include "service/jobs/stopwatch.h"
#include "service/library/jobs/limits.h"

json_t *job_request(Library *library, json_t *job, Error *err) {
    const Caller owner = job_caller(library, job);
    const Store *store = library->store;
    json_t *spec = json_object_get(job, "spec");
    const char *id_text = json_verbatim_text(json_object_get(spec, "recordings"));
    json_auto_t *ids = id_text ? json_loads(id_text, 0, nullptr) : nullptr;
    if (id_text && json_object_set(spec, "recordings", ids) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    json_auto_t *recordings = json_array();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_t *input =
            task_file(&owner, KIND_RECORDING, json_string_value(json_array_get(ids, i)), err);
        TRY(input);
        if (json_array_append_new(recordings, input) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
    }
    json_auto_t *model_id = queue_needed_model(store->database, json_text_at(job, "id"), err);
    TRY(model_id);
    json_auto_t *model = nullptr;
    if (!json_is_null(model_id))
        TRY(model = task_file(&owner, KIND_MODEL, json_string_value(model_id), err));
    const char *dataset_id = json_text_at(spec, "dataset");
    AUTO(free) char *dataset = nullptr;
    if (dataset_id)
        TRY(dataset = events_path(&owner, KIND_DATASET, dataset_id, err));
    return json_made(json_pack("{ss sO s{sO ss* ss*} sb}", "task", json_text_at(job, "type"),
                               "spec", spec, "inputs", "recordings", recordings, "dataset", dataset,
                               "model", json_text_at(model, "file"), "resumable", true),
                     err);
}

// What a job made: an artifact for each file, and a model that shares its artifact's blob.
typedef struct {
    Caller owner;
    NewObject objects[2 * MAX_SCRATCH_BLOBS];
    size_t count;
} Products;

static void auto_products_free(Products *products) {
    for (size_t i = 0; i < products->count; i++)
        json_decref(products->objects[i].document);
}

static bool add_product(Products *products, Kind kind, json_t *document, const char *blob) {
    products->objects[products->count++] = (NewObject){
        .kind = kind, .creator = creator_of(&products->owner), .document = document, .blob = blob};
    return document != nullptr;
}

// Also names the new model in the outcome's result.
static json_t *trained_model(const json_t *job, json_t *outcome, json_t *file, Error *err) {
    const char *job_id = json_text_at(job, "id"), *name = json_text_at(job, "name");
    char dated[MAX_NAME_BYTES];
    snprintf(dated, sizeof dated, "trained-%.10s-%.8s", json_text_at(job, "created_at"),
             job_id + strlen(kind_id_prefix(KIND_JOB)));
    json_t *model = model_document((ModelOrigin){.name = name ? name : dated, .job_id = job_id},
                                   json_object_get(outcome, "model"), file, err);
    json_object_set(json_object_get(outcome, "result"), "model", json_object_get(model, "id"));
    return model;
}

static bool store_products(Products *products, Scratch *scratch, const char *folder,
                           const json_t *job, json_t *outcome, Error *err) {
    const json_t *files = json_object_get(outcome, "files");
    const char *names[MAX_SCRATCH_BLOBS];
    size_t count = json_array_size(files);
    if (count > MAX_SCRATCH_BLOBS)
        FAIL(err, ERR_INTERNAL, "the task wrote more than %d files", MAX_SCRATCH_BLOBS);
    for (size_t i = 0; i < count; i++) {
        json_t *file = json_array_get(files, i);
        const char *blob = scratch->blob_names[i];
        names[i] = json_text_at(file, "name");
        TRY(add_product(
            products, KIND_ARTIFACT,
            artifact_document(products->owner.library, json_text_at(job, "id"), file, err), blob));
        if (strcmp(names[i], MODEL_FILE_NAME) == 0)
            TRY(add_product(products, KIND_MODEL, trained_model(job, outcome, file, err), blob));
    }
    return scratch_store_from(scratch, folder, names, count, err);
}

bool job_publish(Library *library, const char *folder, const json_t *job, json_t *outcome,
                 Error *err) {
    const char *id = json_text_at(job, "id");
    AUTO(products_free) Products products = {.owner = job_caller(library, job)};
    AUTO(scratch_free) Scratch *scratch = scratch_create(library->store->blobs, err);
    TRY(scratch && store_products(&products, scratch, folder, job, outcome, err));
    json_auto_t *progress = json_pack("{sf sf}", "fraction", 1.0, "eta_s", 0.0);
    Ending ending = {.status = "succeeded",
                     .progress = progress,
                     .result = json_object_get(outcome, "result"),
                     .objects = products.objects,
                     .object_count = products.count};
    TRY(job_end(library, id, ending, err));
    log_entry(LOG_LEVEL_INFO, "job succeeded", json_pack("{ss}", "job", id));
    return true;
}

typedef struct {
    Feed *feed;
    const char *job_id;
} Reporter;

static void pass_to_feed(void *context, const json_t *report) {
    const Reporter *reporter = context;
    feed_report(reporter->feed, reporter->job_id, report);
}

json_t *job_run_child(const Caller *owner, const Attempt *attempt, json_t *request,
                      const char *folder, Progress progress, Error *err) {
    AUTO(stopwatch_stop) Stopwatch stopwatch = stopwatch_start(folder, progress);
    TRY(limit_job(request, owner, folder, stopwatch_seconds(&stopwatch), false, err));
    AUTO(child_free) Child *child = child_start(folder, request, err);
    TRY(child);
    json_t *outcome = child_finish(child, stopwatch_progress(&stopwatch), attempt->stop_fd, err);
    if (!outcome)
        explain_job_failure(owner->library, (Death){child_signal(child), child_overdue(child)},
                            request, folder, err);
    return outcome;
}

json_t *job_to_run(Library *library, const Attempt *attempt, Error *err) {
    json_auto_t *job =
        catalogue_get(library->store->database, ANY_VIEWER, KIND_JOB, attempt->job_id, err);
    TRY(job);
    if (!job_has_status(job, "running"))
        FAIL(err, ERR_CONFLICT, "the job was cancelled");
    return TAKE(job);
}

static bool try_job(Library *library, const Attempt *attempt, Error *err) {
    json_auto_t *job = job_to_run(library, attempt, err);
    TRY(job);
    AUTO(free) char *folder = job_folder_open(library->store->blobs, attempt->job_id, err);
    TRY(folder && task_clear_folder(folder, err));
    json_auto_t *request = job_request(library, job, err);
    TRY(request);
    const Caller owner = job_caller(library, job);
    Progress progress = {pass_to_feed, &(Reporter){library->feed, attempt->job_id}};
    json_auto_t *outcome = job_run_child(&owner, attempt, request, folder, progress, err);
    if (outcome && job_publish(library, folder, job, outcome, err))
        return true;
    task_clear_folder(folder, &(Error){}); // on a full disk, the record needs the room
    return false;
}

static void log_failure(LogLevel level, const char *message, const char *id, const Error *cause) {
    log_entry(level, message,
              json_pack("{ss ss so}", "job", id, "code", error_name(cause->code), "detail",
                        log_text(cause->detail)));
}

// Queues the job again after a crash, or else fails it.
static bool record_failure(Library *library, const char *id, Error cause, bool retry_crash,
                           bool *ended, Error *err) {
    if (retry_crash && cause.code == ERR_CRASHED) {
        bool queued;
        TRY(job_retry(library, id, MAX_TRIES, &queued, err));
        if (queued) {
            log_failure(LOG_LEVEL_WARNING, "job queued again", id, &cause);
            pool_wake(library->pool);
            return true;
        }
        error_add_context(&cause, "gave up after %d tries", MAX_TRIES);
    }
    // First, so that a full disk has room for the record, and whoever sees it finds no folder.
    AUTO(free) char *folder = job_folder_path(library->store->blobs, id, err);
    TRY(folder);
    file_remove_tree(folder);
    json_auto_t *error = json_pack("{ss ss}", "code", error_name(cause.code), "detail",
                                   text_printable(cause.detail));
    if (!job_end(library, id, (Ending){.status = "failed", .error = error}, err))
        return err->code == ERR_CONFLICT; // it was cancelled meanwhile
    log_failure(LOG_LEVEL_WARNING, "job failed", id, &cause);
    *ended = true;
    return true;
}

bool job_fail(Library *library, const Attempt *attempt, Error cause, bool retry_crash) {
    const char *id = attempt->job_id;
    Error err;
    bool ended = false;
    // A stopped job needs no record: it is cancelled already, or runs again after the next start.
    for (int wait_ms = 0; !attempt_stopped(attempt, wait_ms); wait_ms = DATABASE_RETRY_MS) {
        if (record_failure(library, id, cause, retry_crash, &ended, &err))
            return ended;
        log_failure(LOG_LEVEL_ERROR, "cannot record a job's failure", id, &err);
    }
    job_keep_losses(library, id);
    return false;
}

void run_job(void *library, const Attempt *attempt) {
    Error cause;
    bool ended = try_job(library, attempt, &cause) || job_fail(library, attempt, cause, true);
    job_folder_release(((Library *)library)->store->blobs, attempt->job_id);
    if (ended)
        wake_waiters(library, attempt->job_id);
}
