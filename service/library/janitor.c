#include "service/library/internal.h"

#include <poll.h>

#include "common/log.h"
#include "storage/retries.h"

enum { ROUND_MS = 1000, AFTER_FAILURE_MS = 30000 };

struct Janitor {
    pthread_t thread;
};

static bool expire_artifacts(Library *library, Error *err) {
    bool any;
    return catalogue_expire(library->store->database, &any, err) &&
           (!any || blobs_collect(library->store->blobs, err));
}

static bool expire_keys(Library *library, Error *err) {
    return retries_expire(library->store->database, library->options.idempotency_seconds, err);
}

static bool (*const chores[])(Library *, Error *) = {expire_artifacts, expire_keys, resumable_sweep,
                                                     wake_revoked_watches};

static void *work(void *argument) {
    Library *library = argument;
    for (int wait_ms = 0; poll(&(struct pollfd){library->stop_fd, POLLIN, 0}, 1, wait_ms) <= 0;) {
        wait_ms = ROUND_MS;
        for (size_t i = 0; i < COUNT_OF(chores); i++) {
            Error err;
            if (chores[i](library, &err))
                continue;
            log_entry(LOG_LEVEL_ERROR, "cannot clear away what has expired or been revoked",
                      json_pack("{so}", "detail", log_text(err.detail)));
            wait_ms = AFTER_FAILURE_MS;
        }
    }
    return nullptr;
}

Janitor *janitor_start(Library *library, Error *err) {
    AUTO(free) Janitor *janitor = NEW(Janitor, err);
    TRY(janitor);
    if (pthread_create(&janitor->thread, nullptr, work, library) != 0)
        FAIL(err, ERR_NO_MEMORY, "cannot start a thread");
    return TAKE(janitor);
}

void janitor_free(Janitor *janitor) {
    if (janitor)
        pthread_join(janitor->thread, nullptr);
    free(janitor);
}
