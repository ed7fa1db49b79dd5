#include "service/library/jobs/feed.h"

#include <math.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/lock.h"

enum {
    KEPT_EVENTS = 1 << 14,
    KEPT_BYTES = 8 << 20,
    READ_BYTES = 1 << 15, // at a time
    LONG_LIST = 100,
};

// A job, and who may see it.
typedef struct {
    char id[ID_SIZE], owner[MAX_USER_NAME_BYTES + 1];
    bool shared;
} Subject;

typedef struct {
    Subject job;
    const char *name;
    char *data; // JSON; null tells those who have lost sight of the job to catch up
    bool ends, abridged;
} Entry;

typedef struct Running {
    LIST_ENTRY(Running) link;
    Subject job;
    double started_s;
    bool is_held;
    json_t *progress; // Null before the first report
    Curve curve;
} Running;

struct Feed {
    uint64_t origin;
    _Atomic uint64_t progress_changes;
    pthread_mutex_t mutex; // guards the rest; never held across I/O that can block
    bool closed;
    LIST_HEAD(, Running) running;
    LIST_HEAD(, Follower) followers;
    uint64_t dropped, latest; // the events after the first, up to the second, are kept
    size_t bytes;
    Entry entries[KEPT_EVENTS];
};

Feed *feed_create(Error *err) {
    AUTO(free) Feed *feed = NEW(Feed, err);
    TRY(feed);
    if (getentropy(&feed->origin, sizeof feed->origin) != 0)
        FAIL_ERRNO(err, "cannot get random bytes");
    pthread_mutex_init(&feed->mutex, nullptr);
    return TAKE(feed);
}

uint64_t feed_origin(const Feed *feed) {
    return feed->origin;
}

static Entry *entry_at(Feed *feed, uint64_t place) {
    return &feed->entries[place % KEPT_EVENTS];
}

static void drop_oldest(Feed *feed) {
    Entry *oldest = entry_at(feed, ++feed->dropped);
    AUTO(free) char *data = TAKE(oldest->data);
    feed->bytes -= data ? strlen(data) : 0;
}

static void drop_all(Feed *feed) {
    while (feed->dropped < feed->latest)
        drop_oldest(feed);
}

static Running *find_running(const Feed *feed, const char *job_id) {
    Running *running = LIST_FIRST(&feed->running);
    while (running && strcmp(running->job.id, job_id) != 0)
        running = LIST_NEXT(running, link);
    return running;
}

static void forget(Running *running) {
    if (!running)
        return;
    LIST_REMOVE(running, link);
    json_decref(running->progress);
    free(running);
}

void feed_free(Feed *feed) {
    if (!feed)
        return;
    drop_all(feed);
    for (Running *running = LIST_FIRST(&feed->running), *next; running; running = next) {
        next = LIST_NEXT(running, link);
        forget(running);
    }
    free(feed);
}

#define EACH_FOLLOWER(follower, feed)                                                              \
    for (Follower *follower = LIST_FIRST(&(feed)->followers); follower;                            \
         (follower) = LIST_NEXT(follower, link))

static bool concerns(const Entry *entry, const Follower *follower) {
    const Subject *job = &entry->job;
    if (*follower->job_id && strcmp(follower->job_id, job->id) != 0)
        return false;
    bool always_sees = follower->user.admin || strcmp(follower->user.name, job->owner) == 0;
    return entry->data ? always_sees || job->shared : !always_sees;
}

static void append(Feed *feed, Entry entry) {
    feed->bytes += entry.data ? strlen(entry.data) : 0;
    while (feed->dropped < feed->latest &&
           (feed->latest - feed->dropped == KEPT_EVENTS || feed->bytes > KEPT_BYTES))
        drop_oldest(feed);
    *entry_at(feed, ++feed->latest) = entry;
    EACH_FOLLOWER(follower, feed) {
        if (follower->place + 1 != feed->latest)
            continue; // it has been woken for an earlier one
        if (concerns(&entry, follower))
            eventfd_write(follower->wake_fd, 1);
        else
            follower->place++;
    }
}

// Leaves a gap in the events, which no follower can read across.
static void break_off(Feed *feed) {
    drop_all(feed);
    feed->dropped = ++feed->latest;
    EACH_FOLLOWER(follower, feed) {
        eventfd_write(follower->wake_fd, 1);
    }
}

// Takes over `data`.
static void publish(Feed *feed, Entry entry, json_t *data) {
    entry.data = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(data);
    if (entry.data)
        append(feed, entry);
    else
        break_off(feed);
}

static Subject subject_of(const json_t *job) {
    Subject subject = {.shared = json_is_true(json_object_get(job, "shared"))};
    snprintf(subject.id, sizeof subject.id, "%s", json_text_at(job, "id"));
    snprintf(subject.owner, sizeof subject.owner, "%s", json_text_at(job, "owner"));
    return subject;
}

// A copy without the lists that may be megabytes long, and with nothing verbatim.
static json_t *abridge(const json_t *job, bool *abridged) {
    json_t *spec = json_copy(json_object_get(job, "spec"));
    const json_t *ids = json_object_get(spec, "recordings");
    if (json_string_length(ids) > (size_t)LONG_LIST * ID_SIZE)
        *abridged = json_object_del(spec, "recordings") == 0;
    else if (json_verbatim_text(ids))
        json_object_set_new(spec, "recordings", json_loads(json_verbatim_text(ids), 0, nullptr));
    json_auto_t *window = json_copy(json_object_get(spec, "window"));
    if (json_array_size(json_object_get(window, "ends_us")) > LONG_LIST) {
        *abridged = json_object_del(window, "ends_us") == 0;
        json_object_set(spec, "window", window);
    }
    json_t *copy = json_copy((json_t *)job);
    json_object_set_new(copy, "spec", spec);
    json_object_del(copy, "reused");
    return copy;
}

static void publish_status(Feed *feed, const json_t *job) {
    Entry entry = {.job = subject_of(job),
                   .name = "status",
                   .ends = json_is_string(json_object_get(job, "finished_at"))};
    json_t *data = abridge(job, &entry.abridged);
    publish(feed, entry, data);
}

void feed_start(Feed *feed, const json_t *job, const json_t *losses) {
    Running *running = NEW(Running, &(Error){});
    LOCKED(&feed->mutex);
    if (running) {
        running->job = subject_of(job);
        running->started_s = clock_seconds();
        for (size_t i = 0; i < curve_json_count(losses); i++)
            curve_add(&running->curve, curve_json_at(losses, i));
        LIST_INSERT_HEAD(&feed->running, running, link);
    }
    publish_status(feed, job);
}

void feed_status(Feed *feed, const json_t *job) {
    LOCKED(&feed->mutex);
    forget(find_running(feed, json_text_at(job, "id")));
    publish_status(feed, job);
}

void feed_update(Feed *feed, const json_t *job) {
    LOCKED(&feed->mutex);
    publish_status(feed, job);
}

void feed_sharing(Feed *feed, const json_t *job) {
    Subject subject = subject_of(job);
    LOCKED(&feed->mutex);
    Running *running = find_running(feed, subject.id);
    if (running)
        running->job = subject;
    if (!subject.shared) {
        for (uint64_t place = feed->dropped + 1; place <= feed->latest; place++)
            if (strcmp(entry_at(feed, place)->job.id, subject.id) == 0)
                entry_at(feed, place)->job.shared = false;
        append(feed, (Entry){.job = subject});
    }
    publish_status(feed, job);
}

void feed_deleted(Feed *feed, const json_t *job) {
    Entry entry = {.job = subject_of(job), .name = "deleted"};
    LOCKED(&feed->mutex);
    publish(feed, entry, json_pack("{ss}", "job", entry.job.id));
}

void feed_lose(Feed *feed, const char *job_id) {
    LOCKED(&feed->mutex);
    forget(find_running(feed, job_id));
    break_off(feed);
}

json_t *feed_describe_loss(const char *job_id, Loss loss) {
    return json_pack("{ss sI sf sf}", "job", job_id, "epoch", (json_int_t)loss.epoch,
                     "training_loss", loss.training_loss, "validation_loss", loss.validation_loss);
}

static void add_losses(Feed *feed, Running *running, const json_t *losses) {
    for (size_t i = 0; i < curve_json_count(losses); i++) {
        Loss loss = curve_json_at(losses, i);
        if (curve_add(&running->curve, loss))
            publish(feed, (Entry){.job = running->job, .name = "loss"},
                    feed_describe_loss(running->job.id, loss));
    }
}

static void set_progress(Feed *feed, Running *running, const json_t *report) {
    double fraction = json_number_value(json_object_get(report, "fraction"));
    double gained = fraction - json_number_value(json_object_get(report, "resumed_from_fraction"));
    double eta_s = (clock_seconds() - running->started_s) * (1 - fraction) / gained;
    json_t *progress = json_pack("{sf so?}", "fraction", fraction, "eta_s",
                                 json_real(round(1000 * eta_s) / 1000)); // Null unless finite
    json_object_update(progress, (json_t *)report);
    json_object_del(progress, "resumed_from_fraction");
    json_decref(running->progress);
    running->progress = progress;
    feed->progress_changes++;
    json_t *data = json_pack("{ss}", "job", running->job.id);
    json_object_update(data, progress);
    publish(feed, (Entry){.job = running->job, .name = "progress"}, data);
}

void feed_report(Feed *feed, const char *job_id, const json_t *report) {
    LOCKED(&feed->mutex);
    Running *running = find_running(feed, job_id);
    if (!running || running->is_held)
        return;
    add_losses(feed, running, json_object_get(report, "losses"));
    if (json_object_get(report, "fraction"))
        set_progress(feed, running, report);
}

void feed_hold(Feed *feed, const char *job_id, bool is_held) {
    LOCKED(&feed->mutex);
    Running *running = find_running(feed, job_id);
    if (running)
        running->is_held = is_held;
}

static json_t *copy_progress(const Feed *feed) {
    json_t *by_job = json_object();
    for (const Running *job = LIST_FIRST(&feed->running); job; job = LIST_NEXT(job, link))
        if (job->progress)
            json_object_set_new(by_job, job->job.id, json_copy(job->progress));
    return by_job;
}

json_t *feed_progress(Feed *feed) {
    LOCKED(&feed->mutex);
    return copy_progress(feed);
}

uint64_t feed_progress_changes(const Feed *feed) {
    return feed->progress_changes;
}

static json_t *copy_losses(const Feed *feed, const char *job_id) {
    const Running *running = find_running(feed, job_id);
    return running ? curve_to_json(running->curve.points, running->curve.count) : nullptr;
}

json_t *feed_losses(Feed *feed, const char *job_id) {
    LOCKED(&feed->mutex);
    return copy_losses(feed, job_id);
}

void feed_join(Feed *feed, Follower *follower) {
    LOCKED(&feed->mutex);
    follower->place = feed->latest;
    LIST_INSERT_HEAD(&feed->followers, follower, link);
}

void feed_leave(Feed *feed, Follower *follower) {
    LOCKED(&feed->mutex);
    LIST_REMOVE(follower, link);
}

bool feed_seek(Feed *feed, Follower *follower, uint64_t place) {
    LOCKED(&feed->mutex);
    TRY(place >= feed->dropped && place <= feed->latest);
    follower->place = place;
    return true;
}

json_t *feed_catch_up(Feed *feed, Follower *follower, Error *err) {
    LOCKED(&feed->mutex);
    follower->place = feed->latest;
    return json_made(json_pack("{sI so so*}", "place", (json_int_t)feed->latest, "progress",
                               copy_progress(feed), "losses", copy_losses(feed, follower->job_id)),
                     err);
}

static json_t *describe_entry(const Entry *entry, uint64_t place) {
    if (!entry->data)
        return json_object();
    return json_pack("{sI ss so sb sb}", "place", (json_int_t)place, "event", entry->name, "data",
                     json_sprintf("%c%s", '\0', entry->data), "ends", entry->ends, "abridged",
                     entry->abridged);
}

json_t *feed_read(Feed *feed, Follower *follower, Error *err) {
    LOCKED(&feed->mutex);
    if (feed->closed)
        FAIL(err, ERR_UNAVAILABLE, "the server is stopping");
    if (follower->place < feed->dropped)
        return json_made(json_pack("[{}]"), err);
    json_auto_t *events = json_array();
    for (size_t bytes = 0; bytes < READ_BYTES && follower->place < feed->latest;) {
        const Entry *entry = entry_at(feed, ++follower->place);
        if (!concerns(entry, follower))
            continue;
        if (json_array_append_new(events, describe_entry(entry, follower->place)) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
        bytes += entry->data ? strlen(entry->data) : READ_BYTES;
    }
    return json_made(TAKE(events), err);
}

json_t *feed_tokens(Feed *feed) {
    json_t *ids = json_object();
    LOCKED(&feed->mutex);
    EACH_FOLLOWER(follower, feed) {
        if (*follower->user.token_id)
            json_object_set_new(ids, follower->user.token_id, json_null());
    }
    return ids;
}

void feed_wake_holders(Feed *feed, const char *token_id) {
    LOCKED(&feed->mutex);
    EACH_FOLLOWER(follower, feed) {
        if (strcmp(follower->user.token_id, token_id) == 0)
            eventfd_write(follower->wake_fd, 1);
    }
}

void feed_close(Feed *feed) {
    LOCKED(&feed->mutex);
    feed->closed = true;
    break_off(feed);
}
