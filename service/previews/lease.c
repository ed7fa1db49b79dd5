#include "service/previews/lease.h"

#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#include "common/lock.h"
#include "common/threads.h"

enum { MIN_USER_TURNS = 2 };

typedef struct {
    uint64_t turns, bytes;
} Share;

struct Lease {
    Share share;
    LIST_ENTRY(Lease) link;
    char user[];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, Lease) leases;

static bool fits(const Lease *lease, Share wanted, Share limit) {
    Share own = wanted, all = wanted;
    for (const Lease *other = LIST_FIRST(&leases); other; other = LIST_NEXT(other, link)) {
        all = (Share){all.turns + other->share.turns, all.bytes + other->share.bytes};
        if (strcmp(other->user, lease->user) == 0)
            own = (Share){own.turns + other->share.turns, own.bytes + other->share.bytes};
    }
    return own.turns <= limit.turns && all.turns <= 2 * limit.turns && own.bytes <= limit.bytes &&
           all.bytes <= 2 * limit.bytes;
}

// A lease that waits for memory keeps no turn, so it holds up no smaller preview.
bool lease_reserve(Lease *lease, uint64_t bytes, Error *err) {
    if (bytes > MAX_USER_PREVIEW_BYTES)
        FAIL(err, ERR_LIMIT,
             "this preview needs %" PRIu64 " MiB, past the limit of %d; download the file instead",
             (bytes >> 20) + 1, MAX_USER_PREVIEW_BYTES >> 20);
    const int cores = threads_available();
    const Share wanted = {1, bytes};
    const Share limit = {(uint64_t)MAX(cores, MIN_USER_TURNS), MAX_USER_PREVIEW_BYTES};
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += PREVIEW_WAIT_SECONDS;
    LOCKED(&mutex);
    const Share before = lease->share;
    lease->share = (Share){};
    if (before.bytes > bytes || (before.turns && !fits(lease, wanted, limit)))
        pthread_cond_broadcast(&freed);
    while (!fits(lease, wanted, limit))
        if (pthread_cond_clockwait(&freed, &mutex, CLOCK_MONOTONIC, &deadline) != 0)
            FAIL(err, ERR_TOO_MANY,
                 "too many previews at once: a user may have %" PRIu64 " in the making and %d MiB "
                 "unsent, and all users twice that; try again",
                 limit.turns, MAX_USER_PREVIEW_BYTES >> 20);
    lease->share = wanted;
    return true;
}

static void enlist(Lease *lease) {
    LOCKED(&mutex);
    LIST_INSERT_HEAD(&leases, lease, link);
}

Lease *lease_take(const char *user, Error *err) {
    const size_t user_size = strlen(user) + 1;
    AUTO(lease_release) Lease *lease = allocate(1, sizeof(Lease) + user_size, err);
    TRY(lease);
    memcpy(lease->user, user, user_size);
    enlist(lease);
    TRY(lease_reserve(lease, 0, err));
    return TAKE(lease);
}

void lease_keep(Lease *lease, uint64_t bytes) {
    LOCKED(&mutex);
    lease->share = (Share){0, MIN(bytes, lease->share.bytes)};
    pthread_cond_broadcast(&freed);
}

void lease_release(Lease *lease) {
    if (!lease)
        return;
    LOCKED(&mutex);
    LIST_REMOVE(lease, link);
    free(lease);
    pthread_cond_broadcast(&freed);
}
