// The resumable uploads that requests are using.
#include "service/library/intake/incoming.h"

#include <stdio.h>
#include <string.h>

#include "common/lock.h"

// `shared` says whether another has it too.
static Hold *find_or_add(Library *library, const char *id, bool *shared, Error *err) {
    LOCKED(&library->mutex);
    Hold *hold;
    LIST_FOREACH(hold, &library->intake.holds, link) {
        if (strcmp(hold->id, id) == 0)
            break;
    }
    *shared = hold;
    if (!hold) {
        TRY(hold = NEW(Hold, err));
        *hold = (Hold){.library = library, .mutex = PTHREAD_MUTEX_INITIALIZER};
        snprintf(hold->id, sizeof hold->id, "%s", id);
        LIST_INSERT_HEAD(&library->intake.holds, hold, link);
    }
    hold->holders++;
    return hold;
}

Hold *hold_take(const Caller *caller, const char *id, Error *err) {
    TRY(resumable_exists(caller, id, err));
    return find_or_add(caller->library, id, &(bool){}, err);
}

void hold_release(Hold *hold) {
    if (!hold)
        return;
    LOCKED(&hold->library->mutex);
    if (--hold->holders > 0)
        return;
    LIST_REMOVE(hold, link);
    pthread_mutex_destroy(&hold->mutex);
    free(hold);
}

bool expire_unless_held(Library *library, const char *id, Error *err) {
    bool shared;
    AUTO(hold_release) Hold *hold = find_or_add(library, id, &shared, err);
    TRY(hold);
    LOCKED(&hold->mutex);
    return shared || hold->writer || partial_expire(library->store, id, err);
}
