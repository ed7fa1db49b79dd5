#include "service/slurm/poller.h"

#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/log.h"
#include "service/slurm/commands.h"

static constexpr double SHORTEST_PAUSE = 1.0 / 16; // of the longest

struct Poller {
    pthread_t thread;
    int stop_fd, wake_fd;
    double longest_pause_s;
    pthread_mutex_t mutex; // guards the rest; never held across I/O that can block
    size_t followers;
    bool hurried;
    double polled_s, pause_s;
    Listing listing;
};

static double next_pause_s(const Poller *poller) {
    bool is_hurried = poller->hurried && !*poller->listing.trouble.detail;
    return is_hurried ? SHORTEST_PAUSE * poller->longest_pause_s : poller->pause_s;
}

// As poll() takes it. If it is 0, the next call of squeue has begun.
static int wait_ms(Poller *poller) {
    LOCKED(&poller->mutex);
    if (poller->followers == 0)
        return -1;
    double pause_s = next_pause_s(poller), left_s = poller->polled_s + pause_s - clock_seconds();
    if (left_s > 0)
        return (int)ceil(1000 * left_s);
    poller->pause_s = fmin(2 * pause_s, poller->longest_pause_s);
    poller->hurried = false;
    return 0;
}

static void keep(Poller *poller, Listing listing) {
    LOCKED(&poller->mutex);
    poller->polled_s = clock_seconds();
    poller->listing.trouble = listing.trouble;
    if (listing.jobs) {
        json_decref(poller->listing.jobs);
        poller->listing = listing;
    }
}

static void *work(void *argument) {
    Poller *poller = argument;
    for (bool was_failing = false;;) {
        struct pollfd watched[] = {{poller->stop_fd, POLLIN, 0}, {poller->wake_fd, POLLIN, 0}};
        int timeout_ms = wait_ms(poller);
        if (timeout_ms == 0) {
            Listing listing = {.asked_s = clock_seconds()};
            listing.jobs = slurm_list(poller->stop_fd, &listing.trouble);
            if (!listing.jobs && poll(watched, 1, 0) > 0)
                return nullptr;
            if (!listing.jobs && !was_failing)
                log_entry(LOG_LEVEL_WARNING, "cannot list the Slurm jobs",
                          json_pack("{so}", "detail", log_text(listing.trouble.detail)));
            was_failing = !listing.jobs;
            keep(poller, listing);
        }
        if (poll(watched, COUNT_OF(watched), timeout_ms) > 0 && watched[0].revents)
            return nullptr;
        eventfd_read(poller->wake_fd, &(eventfd_t){});
    }
}

Poller *poller_start(double longest_pause_s, int stop_fd, Error *err) {
    AUTO(free) Poller *poller = NEW(Poller, err);
    TRY(poller);
    *poller = (Poller){.stop_fd = stop_fd,
                       .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                       .longest_pause_s = longest_pause_s,
                       .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (poller->wake_fd < 0)
        FAIL_ERRNO(err, "cannot start to poll Slurm");
    if (pthread_create(&poller->thread, nullptr, work, poller) != 0) {
        close(poller->wake_fd);
        FAIL(err, ERR_NO_MEMORY, "cannot start a thread");
    }
    return TAKE(poller);
}

void poller_free(Poller *poller) {
    if (!poller)
        return;
    pthread_join(poller->thread, nullptr);
    close(poller->wake_fd);
    auto_listing_free(&poller->listing);
    free(poller);
}

void poller_join(Poller *poller) {
    LOCKED(&poller->mutex);
    poller->followers++;
    poller->hurried = true;
    eventfd_write(poller->wake_fd, 1);
}

void poller_leave(Poller *poller) {
    LOCKED(&poller->mutex);
    poller->followers--;
}

void poller_hurry(Poller *poller) {
    LOCKED(&poller->mutex);
    poller->hurried = true;
    eventfd_write(poller->wake_fd, 1);
}

Listing poller_listing(Poller *poller, const char *job_id) {
    LOCKED(&poller->mutex);
    Listing listing = poller->listing;
    listing.jobs = listing.jobs ? json_object() : nullptr;
    const char *name;
    json_t *rows;
    json_object_foreach(poller->listing.jobs, name, rows) {
        if (strstr(name, job_id) &&
            json_object_set_new(listing.jobs, name, json_deep_copy(rows)) != 0)
            json_decref(TAKE(listing.jobs));
    }
    if (!listing.jobs) // for lack of memory, which must not pass for an empty queue
        listing.asked_s = 0;
    return listing;
}

void auto_listing_free(Listing *listing) {
    json_decref(listing->jobs);
}
