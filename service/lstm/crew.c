#include "service/lstm/crew.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "common/threads.h"

// A round takes tens of microseconds, about as long as waking a thread, so waiting starts awake.
static constexpr double AWAKE_SECONDS = 200e-6;

struct Crew {
    bool (*lead)(Crew *crew, void *context, Error *err);
    void *lead_context;
    pthread_t leader;
    // The round. Set before `unclaimed`, and constant while `unfinished` is above zero.
    CrewTask *task;
    void *context;
    int count;
    atomic_int unclaimed, unfinished, members, sleepers;
    atomic_bool dismissed;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

static bool has_news(Crew *crew) {
    return crew->unclaimed > 0 || crew->dismissed;
}

static bool round_is_over(Crew *crew) {
    return crew->unfinished == 0;
}

// A member yields while it waits, since it holds no one up. The leader would lose its time slice.
static void wait_until(Crew *crew, bool (*ready)(Crew *crew), bool yield) {
    for (double until = clock_seconds() + AWAKE_SECONDS; clock_seconds() < until;) {
        if (ready(crew))
            return;
        if (yield)
            sched_yield();
    }
    pthread_mutex_lock(&crew->lock);
    crew->sleepers++;
    while (!ready(crew))
        pthread_cond_wait(&crew->changed, &crew->lock);
    crew->sleepers--;
    pthread_mutex_unlock(&crew->lock);
}

static void wake_sleepers(Crew *crew) {
    if (crew->sleepers == 0)
        return;
    // Whoever has counted itself is in its wait by the time the lock is free.
    pthread_mutex_lock(&crew->lock);
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->changed);
}

static void take_tasks(Crew *crew, int member) {
    for (int left; (left = crew->unclaimed) > 0;) {
        if (!atomic_compare_exchange_weak(&crew->unclaimed, &left, left - 1))
            continue;
        crew->task(crew->context, crew->count - left, member);
        if (--crew->unfinished == 0 && member != 0)
            wake_sleepers(crew);
    }
}

void crew_share(Crew *crew, int count, CrewTask *task, void *context) {
    if (!crew || count == 1) {
        for (int i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    crew->task = task;
    crew->context = context;
    crew->count = count;
    crew->unfinished = count;
    crew->unclaimed = count;
    wake_sleepers(crew);
    take_tasks(crew, 0);
    wait_until(crew, round_is_over, false);
}

static bool serve(void *context, Error *err) {
    Crew *crew = context;
    if (pthread_equal(pthread_self(), crew->leader)) {
        bool succeeded = crew->lead(crew, crew->lead_context, err);
        crew->dismissed = true;
        wake_sleepers(crew);
        return succeeded;
    }
    for (int member = ++crew->members; !crew->dismissed; take_tasks(crew, member))
        wait_until(crew, has_news, true);
    return true;
}

bool crew_run(int size, bool (*lead)(Crew *crew, void *context, Error *err), void *context,
              Error *err) {
    Crew crew = {.lead = lead,
                 .lead_context = context,
                 .leader = pthread_self(),
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .changed = PTHREAD_COND_INITIALIZER};
    return threads_run(size, serve, &crew, err);
}
