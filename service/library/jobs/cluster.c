#include "service/library/jobs/cluster.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/json.h"
#include "common/lock.h"
#include "common/log.h"
#include "service/jobs/stopwatch.h"
#include "service/library/internal.h"
#include "service/library/jobs/limits.h"
#include "service/slurm/batch.h"
#include "service/slurm/commands.h"
#include "service/slurm/part.h"
#include "service/tasks/split.h"
#include "storage/batches.h"

// Slurm counts a job's code and libraries too, which --job-memory-bytes does not.
static constexpr int64_t MEMORY_MARGIN_BYTES = 256 << 20;

struct Cluster {
    Library *library;
    SlurmOptions options; // with the defaults that depend on the library's
    char *own_binary;
    ScratchPaths scratch;
    Poller *poller;
    Pool *pool;   // Null if there is nothing to do
    int joins_fd; // a semaphore, so that no more joins run at once than local jobs may
    pthread_mutex_t mutex;
    json_t *inherited; // ids of the last server's batches that no worker has yet; under the mutex
};

// A worker's job.
typedef struct {
    Cluster *cluster;
    const Attempt *attempt;
    char *folder;
    SlurmBatch *batch;
    bool starts_over; // the job goes back to the queue
    bool has_crashed; // and that counts as a try
    Error cause;
} Remote;

static Database *database_of(const Cluster *cluster) {
    return cluster->library->store->database;
}

static bool save_record(void *context, const json_t *record, Error *err) {
    const Remote *remote = context;
    return batches_save(database_of(remote->cluster), remote->attempt->job_id,
                        remote->cluster->scratch, record, err);
}

static void show_place(void *context, const json_t *place) {
    const Remote *remote = context;
    job_place(remote->cluster->library, remote->attempt->job_id, place);
}

static void report(void *context, const json_t *progress) {
    const Remote *remote = context;
    feed_report(remote->cluster->library->feed, remote->attempt->job_id, progress);
}

static void report_join(void *remote, const json_t *progress) {
    double fraction = json_number_value(json_object_get(progress, "fraction"));
    json_auto_t *overall =
        json_pack("{sf sn}", "fraction", PARTS_SHARE + (1 - PARTS_SHARE) * fraction, "eta_s");
    report(remote, overall);
}

static BatchSetup setup_of(Remote *remote) {
    const Cluster *cluster = remote->cluster;
    return (BatchSetup){.options = &cluster->options,
                        .poller = cluster->poller,
                        .shutdown_fd = cluster->library->stop_fd,
                        .job_id = remote->attempt->job_id,
                        .folder = remote->folder,
                        .context = remote,
                        .save = save_record,
                        .show = show_place,
                        .report = report};
}

// Takes up the job's batch, if it has one.
static bool restore(Remote *remote, Error *err) {
    const char *id = remote->attempt->job_id;
    TRY(remote->folder ||
        (remote->folder = job_folder_path(remote->cluster->library->store->blobs, id, err)));
    json_auto_t *record = batches_load(database_of(remote->cluster), id, err);
    TRY(record);
    BatchSetup setup = setup_of(remote);
    return json_is_null(record) || (remote->batch = slurm_batch_restore(&setup, record, err));
}

static bool create(Remote *remote, json_t *job, Error *err) {
    Library *library = remote->cluster->library;
    const SlurmOptions *options = &remote->cluster->options;
    const char *id = remote->attempt->job_id;
    AUTO(free) char *folder = job_folder_open(library->store->blobs, id, err);
    TRY(folder);
    const Caller owner = job_caller(library, job);
    AUTO(stopwatch_stop) Stopwatch earlier = stopwatch_start(folder, (Progress){});
    json_auto_t *request = job_request(library, job, err);
    TRY(request && limit_job(request, &owner, folder, stopwatch_seconds(&earlier), true, err));
    json_auto_t *size = queue_core_seconds(library->store->database, id, err);
    TRY(size);
    int64_t worthwhile = options->min_core_seconds > 0
                             ? json_integer_value(size) / options->min_core_seconds
                             : options->max_parts;
    size_t parts;
    TRY(split_count_parts(&parts, request, (size_t)MAX(1, MIN(worthwhile, options->max_parts)),
                          err));
    BatchSetup setup = setup_of(remote);
    return (remote->batch = slurm_batch_create(&setup, request, parts, err)) != nullptr;
}

static bool await_turn_to_join(const Remote *remote, Error *err) {
    int joins_fd = remote->cluster->joins_fd;
    while (eventfd_read(joins_fd, &(eventfd_t){}) != 0) {
        struct pollfd watched[] = {{remote->attempt->stop_fd, POLLIN, 0}, {joins_fd, POLLIN, 0}};
        if (poll(watched, COUNT_OF(watched), -1) > 0 && watched[0].revents)
            FAIL(err, ERR_UNAVAILABLE, STOPPING_DETAIL);
    }
    return true;
}

// The outcome of a batch that is done, with its files in the job's folder.
static json_t *collect(Remote *remote, const json_t *job, Error *err) {
    const Caller owner = job_caller(remote->cluster->library, job);
    json_t *outcome;
    TRY(slurm_batch_collect(remote->batch, &outcome, err));
    if (outcome)
        return outcome;
    json_auto_t *request = json_copy((json_t *)slurm_batch_request(remote->batch));
    TRY(await_turn_to_join(remote, err));
    outcome = job_run_child(&owner, remote->attempt, request, remote->folder,
                            (Progress){report_join, remote}, err);
    eventfd_write(remote->cluster->joins_fd, 1);
    // A part may be damaged, or from the release before an upgrade.
    remote->starts_over = remote->has_crashed = !outcome && err->code == ERR_CRASHED;
    return outcome;
}

static bool try_job(Remote *remote, Error *err) {
    Library *library = remote->cluster->library;
    json_auto_t *job = job_to_run(library, remote->attempt, err);
    TRY(job && (remote->batch || create(remote, job, err)));
    BatchEnd end = slurm_batch_run(remote->batch, remote->attempt->stop_fd, err);
    remote->starts_over = end == BATCH_STRANDED;
    if (end == BATCH_FAILED || end == BATCH_OVERDUE)
        explain_job_failure(library, (Death){.overdue = end == BATCH_OVERDUE},
                            slurm_batch_request(remote->batch), remote->folder, err);
    TRY(end == BATCH_DONE);
    json_auto_t *outcome = collect(remote, job, err);
    return outcome && job_publish(library, remote->folder, job, outcome, err);
}

// Leaves nothing of the job on the cluster, unless it is to go on after the next start.
static bool leave(Remote *remote, Error *err) {
    Library *library = remote->cluster->library;
    const char *id = remote->attempt->job_id;
    json_auto_t *job = job_to_run(library, remote->attempt, err);
    TRY(job || err->code == ERR_CONFLICT || err->code == ERR_NOT_FOUND);
    if ((job && !remote->starts_over) || (remote->batch && !slurm_batch_wind_up(remote->batch)))
        return true;
    TRY(batches_forget(library->store->database, id, err));
    if (job && !remote->has_crashed)
        TRY(job_hand_back(library, id, err));
    else if (job && job_fail(library, remote->attempt, remote->cause, true))
        wake_waiters(library, id);
    job_folder_release(library->store->blobs, id);
    wake_workers(library);
    return true;
}

// Repeats a step that needs the database until it works. False if the server stops first.
static bool insist(Remote *remote, bool step(Remote *, Error *)) {
    for (Error err; !step(remote, &err);) {
        log_entry(
            LOG_LEVEL_ERROR, "cannot keep track of a job on the cluster",
            json_pack("{ss so}", "job", remote->attempt->job_id, "detail", log_text(err.detail)));
        struct pollfd stop = {remote->cluster->library->stop_fd, POLLIN, 0};
        TRY(poll(&stop, 1, DATABASE_RETRY_MS) <= 0);
    }
    return true;
}

static void run(void *context, const Attempt *attempt) {
    Remote remote = {.cluster = context, .attempt = attempt};
    Library *library = remote.cluster->library;
    if (insist(&remote, restore)) {
        bool succeeded = try_job(&remote, &remote.cause);
        if (succeeded || (!remote.starts_over && job_fail(library, attempt, remote.cause, false)))
            wake_waiters(library, attempt->job_id);
        insist(&remote, leave);
    }
    slurm_batch_free(remote.batch);
    free(remote.folder);
}

static bool take_inherited(Cluster *cluster, char id[ID_SIZE]) {
    LOCKED(&cluster->mutex);
    const char *next = json_string_value(json_array_get(cluster->inherited, 0));
    TRY(next);
    snprintf(id, ID_SIZE, "%s", next);
    json_array_remove(cluster->inherited, 0);
    return true;
}

static bool claim(void *context, char id[ID_SIZE], Error *err) {
    Cluster *cluster = context;
    if (!take_inherited(cluster, id))
        return job_claim(cluster->library, true, id, err);
    job_take_up(cluster->library, id);
    return true;
}

// A controller or nodes that are down now may be back by the first job.
static bool check_options(Cluster *cluster, Error *err) {
    SlurmOptions *options = &cluster->options;
    const JobLimits *limits = &cluster->library->options.job;
    if (options->memory_bytes == FIELD_UNSET && limits->memory_bytes != FIELD_UNSET)
        options->memory_bytes = limits->memory_bytes + MEMORY_MARGIN_BYTES;
    if (!options->binary &&
        !(options->binary = cluster->own_binary = realpath("/proc/self/exe", nullptr)))
        FAIL_ERRNO(err, "cannot find this program's path; set --slurm-binary");
    if (*options->binary != '/')
        FAIL(err, ERR_INVALID, "--slurm-binary must be an absolute path");
    if (slurm_try_options(options, slurm_time_limit(options, limits->seconds), err))
        return true;
    if (err->code != ERR_UNAVAILABLE)
        FAIL_CONTEXT(err, "Slurm would take no job with these --slurm-* flags");
    log_entry(LOG_LEVEL_WARNING, "cannot check the Slurm flags now",
              json_pack("{so}", "detail", log_text(err->detail)));
    return true;
}

DEFINE_AUTO(Cluster, cluster_free)

Cluster *cluster_start(Library *library, Error *err) {
    AUTO(cluster_free) Cluster *cluster = NEW(Cluster, err);
    TRY(cluster);
    *cluster = (Cluster){.library = library,
                         .options = library->options.slurm,
                         .joins_fd = -1,
                         .mutex = PTHREAD_MUTEX_INITIALIZER};
    bool submits = cluster->options.executor == EXECUTOR_SLURM;
    TRY(!submits || check_options(cluster, err));
    TRY(cluster->scratch.given = job_folder_path(library->store->blobs, "", err));
    if (!(cluster->scratch.real = realpath(cluster->scratch.given, nullptr)))
        FAIL_ERRNO(err, "cannot find the scratch folder");
    TRY(cluster->inherited = batches_recover(database_of(cluster), cluster->scratch, err));
    size_t workers =
        MAX(json_array_size(cluster->inherited), submits ? (size_t)cluster->options.max_jobs : 0);
    if (workers == 0)
        return TAKE(cluster);
    cluster->joins_fd =
        eventfd((unsigned)library->options.workers, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    if (cluster->joins_fd < 0)
        FAIL_ERRNO(err, "cannot start the cluster's workers");
    TRY(cluster->pool = pool_start(workers, claim, run, cluster, err));
    TRY(cluster->poller = poller_start(cluster->options.poll_seconds, library->stop_fd, err));
    return TAKE(cluster);
}

void cluster_wake(Cluster *cluster) {
    if (cluster->pool)
        pool_wake(cluster->pool);
}

void cluster_cancel(Cluster *cluster, const char *job_id) {
    if (cluster->pool)
        pool_cancel(cluster->pool, job_id);
}

void cluster_stop(Cluster *cluster) {
    if (cluster->pool)
        pool_stop(cluster->pool);
}

void cluster_free(Cluster *cluster) {
    if (!cluster)
        return;
    pool_free(cluster->pool);
    poller_free(cluster->poller);
    auto_close(&cluster->joins_fd);
    json_decref(cluster->inherited);
    free(cluster->own_binary);
    free(cluster->scratch.given);
    free(cluster->scratch.real);
    free(cluster);
}

int64_t cluster_threshold(const Library *library) {
    const SlurmOptions *options = &library->options.slurm;
    return options->executor == EXECUTOR_SLURM ? options->min_core_seconds : INT64_MAX;
}
