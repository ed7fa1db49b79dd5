#include "service/library/internal.h"

#include <sys/eventfd.h>

#include "common/lock.h"
#include "common/threads.h"
#include "storage/partial_uploads.h"

// Enough that a small upload seldom waits for large ones, even on a small machine.
enum { MIN_IMPORT_SLOTS = 4 };

static bool claim_local_job(void *library, char id[ID_SIZE], Error *err) {
    return job_claim(library, false, id, err);
}

void wake_workers(Library *library) {
    pool_wake(library->pool);
    cluster_wake(library->cluster);
}

Library *library_open(const LibraryOptions *options, Error *err) {
    AUTO(library_close) Library *library = NEW(Library, err);
    TRY(library);
    *library = (Library){.options = *options,
                         .stop_fd = eventfd(0, EFD_CLOEXEC),
                         .changing = PTHREAD_MUTEX_INITIALIZER,
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .free_import_slots = MAX(MIN_IMPORT_SLOTS, threads_available()),
                         .import_slot_freed = PTHREAD_COND_INITIALIZER};
    if (library->stop_fd < 0)
        FAIL_ERRNO(err, "cannot open the library");
    TRY(library->store = store_serve(options->data, options->files, err));
    Database *database = library->store->database;
    TRY(register_builtin_models(library, err));
    TRY(library->cluster = cluster_start(library, err));
    TRY(queue_recover(database, cluster_threshold(library), err));
    TRY(partial_sweep_empty(library->store, err));
    TRY(library->feed = feed_create(err));
    size_t workers = (size_t)options->workers + 1; // for a short job behind long ones
    TRY(library->pool = pool_start(workers, claim_local_job, run_job, library, err));
    TRY(library->janitor = janitor_start(library, err));
    wake_workers(library);
    return TAKE(library);
}

static void stop_imports(Library *library) {
    LOCKED(&library->mutex);
    library->stopping = true;
    pthread_cond_broadcast(&library->import_slot_freed);
    eventfd_write(library->stop_fd, 1);
}

void library_drain(Library *library) {
    wake_waiters(library, nullptr);
    feed_close(library->feed);
    pool_stop(library->pool);
    cluster_stop(library->cluster);
}

void library_stop(Library *library) {
    stop_imports(library);
    library_drain(library);
}

void library_close(Library *library) {
    if (!library)
        return;
    stop_imports(library);
    janitor_free(library->janitor);
    cluster_free(library->cluster);
    pool_free(library->pool);
    feed_free(library->feed);
    store_close(library->store);
    auto_close(&library->stop_fd);
    free(library);
}

json_t *library_statistics(Library *library, Error *err) {
    json_t *statistics = catalogue_statistics(library->store->database, err);
    json_object_update_new(statistics, json_pack("{sI sI}", "free_bytes",
                                                 (json_int_t)file_free_space(library->store->files),
                                                 "workers", (json_int_t)library->options.workers));
    return statistics;
}
