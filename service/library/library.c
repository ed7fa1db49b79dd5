#include "service/library/internal.h"

#include <sys/eventfd.h>

#include "common/lock.h"
#include "common/text.h"
#include "common/threads.h"
#include "storage/tokens.h"

// Enough that a small upload seldom waits for large ones, even on a small machine.
enum { MIN_IMPORT_SLOTS = 4 };

Library *library_open(const LibraryOptions *options, Error *err) {
    AUTO(library_close) Library *library = NEW(Library, err);
    TRY(library);
    *library = (Library){.options = *options,
                         .stop_fd = eventfd(0, EFD_CLOEXEC),
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .free_import_slots = MAX(MIN_IMPORT_SLOTS, threads_available()),
                         .import_slot_freed = PTHREAD_COND_INITIALIZER};
    if (library->stop_fd < 0)
        FAIL_ERRNO(err, "cannot open the library");
    TRY(library->store = store_open(options->data, err));
    Database *database = library->store->database;
    TRY(register_builtin_models(library, err) && queue_recover(database, err));
    TRY(library->pool = pool_start(database, (size_t)options->workers, run_job, library, err));
    pool_wake(library->pool);
    return TAKE(library);
}

static void stop_imports(Library *library) {
    LOCKED(&library->mutex);
    library->stopping = true;
    pthread_cond_broadcast(&library->import_slot_freed);
    eventfd_write(library->stop_fd, 1);
}

void library_stop(Library *library) {
    stop_imports(library);
    wake_waiters(library, NULL);
    pool_stop(library->pool);
}

void library_close(Library *library) {
    if (!library)
        return;
    pool_free(library->pool);
    store_close(library->store);
    auto_close(&library->stop_fd);
    free(library);
}

bool library_authenticate(Library *library, const char *token, Error *err) {
    bool known = false;
    TRY(!token || tokens_find(library->store->database, token, &known, err));
    if (!known)
        FAIL(err, ERR_UNAUTHORIZED,
             "this server does not know the token; the admin's is in " ADMIN_TOKEN_NAME
             " in its data folder");
    return true;
}

// The file comes first, so that a crash cannot leave a token that nobody holds.
bool library_ensure_admin_token(Library *library, bool *created, Error *err) {
    bool any;
    TRY(tokens_exist(library->store->database, &any, err));
    *created = !any;
    if (any)
        return true;
    char token[ID_SIZE];
    TRY(id_generate(token, "elt_", err));
    AUTO(free) char *line = text_format(err, "%s\n", token);
    return line && file_publish(library->store->path, ADMIN_TOKEN_NAME, line, err) &&
           tokens_add(library->store->database, token, err);
}
