#include "service/jobs/pool.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/lock.h"
#include "common/log.h"

typedef struct {
    Pool *pool;
    pthread_t thread;
    Attempt attempt;
    char job_id[ID_SIZE]; // empty when idle; under the pool's mutex
} Worker;

struct Pool {
    ClaimJob *claim;
    RunJob *run;
    void *context;
    pthread_mutex_t mutex; // never held across I/O that can block
    pthread_cond_t changed;
    bool maybe_queued, stopping;
    Worker *workers;
    size_t worker_count;
};

bool attempt_stopped(const Attempt *attempt, int wait_ms) {
    return poll(&(struct pollfd){attempt->stop_fd, POLLIN, 0}, 1, wait_ms) > 0;
}

static void assign(Worker *worker, const char id[ID_SIZE]) {
    LOCKED(&worker->pool->mutex);
    memcpy(worker->job_id, id, ID_SIZE);
    eventfd_t earlier_cancels;
    if (!worker->pool->stopping)
        eventfd_read(worker->attempt.stop_fd, &earlier_cancels);
}

// False once the pool stops.
static bool await_work(Pool *pool) {
    LOCKED(&pool->mutex);
    while (!pool->maybe_queued && !pool->stopping)
        pthread_cond_wait(&pool->changed, &pool->mutex);
    pool->maybe_queued = false;
    return !pool->stopping;
}

static void *work(void *argument) {
    Worker *worker = argument;
    Pool *pool = worker->pool;
    while (await_work(pool)) {
        char id[ID_SIZE] = "";
        Error err;
        if (!pool->claim(pool->context, id, &err)) {
            log_entry(LOG_LEVEL_ERROR, "cannot claim a job",
                      json_pack("{so}", "detail", log_text(err.detail)));
            attempt_stopped(&worker->attempt, DATABASE_RETRY_MS);
            pool_wake(pool);
        } else if (id[0]) {
            pool_wake(pool); // more may be queued behind it
            assign(worker, id);
            pool->run(pool->context, &worker->attempt);
            assign(worker, (char[ID_SIZE]){});
            pool_wake(pool); // its place is free
        }
    }
    return nullptr;
}

static bool add_worker(Pool *pool, Error *err) {
    Worker *worker = &pool->workers[pool->worker_count];
    worker->pool = pool;
    worker->attempt =
        (Attempt){.job_id = worker->job_id, .stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (worker->attempt.stop_fd < 0)
        FAIL_ERRNO(err, "cannot start a worker");
    if (pthread_create(&worker->thread, nullptr, work, worker) != 0) {
        close(worker->attempt.stop_fd);
        FAIL(err, ERR_NO_MEMORY, "cannot start a worker's thread; ask for fewer workers");
    }
    pool->worker_count++;
    return true;
}

Pool *pool_start(size_t workers, ClaimJob *claim, RunJob *run, void *context, Error *err) {
    AUTO(pool_free) Pool *pool = NEW(Pool, err);
    TRY(pool);
    *pool = (Pool){.claim = claim,
                   .run = run,
                   .context = context,
                   .mutex = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER,
                   .workers = allocate(workers, sizeof(Worker), err)};
    TRY(pool->workers);
    while (pool->worker_count < workers)
        TRY(add_worker(pool, err));
    return TAKE(pool);
}

void pool_wake(Pool *pool) {
    LOCKED(&pool->mutex);
    pool->maybe_queued = true;
    pthread_cond_signal(&pool->changed);
}

void pool_cancel(Pool *pool, const char *job_id) {
    LOCKED(&pool->mutex);
    for (size_t i = 0; i < pool->worker_count; i++)
        if (strcmp(pool->workers[i].job_id, job_id) == 0)
            eventfd_write(pool->workers[i].attempt.stop_fd, 1);
}

void pool_stop(Pool *pool) {
    LOCKED(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    for (size_t i = 0; i < pool->worker_count; i++)
        eventfd_write(pool->workers[i].attempt.stop_fd, 1);
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    pool_stop(pool);
    for (size_t i = 0; i < pool->worker_count; i++) {
        pthread_join(pool->workers[i].thread, nullptr);
        close(pool->workers[i].attempt.stop_fd);
    }
    free(pool->workers);
    free(pool);
}
