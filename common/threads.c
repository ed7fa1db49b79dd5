#include "common/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "common/memory.h"

typedef struct {
    bool (*work)(void *context, Error *err);
    void *context;
    atomic_bool failed;
    Error *err;
} Team;

int threads_available() {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static void *member(void *argument) {
    Team *team = argument;
    Error err;
    if (!team->work(team->context, &err) && !atomic_exchange(&team->failed, true))
        *team->err = err;
    return nullptr;
}

bool threads_run(int count, bool (*work)(void *context, Error *err), void *context, Error *err) {
    Team team = {.work = work, .context = context, .err = err};
    AUTO(free) pthread_t *others = allocate((size_t)count, sizeof *others, err);
    TRY(others);
    int started = 0;
    while (started < count - 1 && pthread_create(&others[started], nullptr, member, &team) == 0)
        started++;
    member(&team);
    while (started > 0)
        pthread_join(others[--started], nullptr);
    return !team.failed;
}
