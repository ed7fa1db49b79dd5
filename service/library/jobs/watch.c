// An event's id is SERIES-PLACE: which stream of which start of the server, and where in the feed.
// A job's snapshot and the losses behind it share one place, so theirs go on with -EPOCH-LAST: the
// epochs after EPOCH, up to LAST, are still to come.
#include "service/library/jobs/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/json.h"
#include "common/lock.h"
#include "service/library/internal.h"

// The same after a restart, so that a client which has seen the end never gets it again.
static const char DONE_ID[] = "done";

enum { EVENT_ID_SIZE = 96 };

typedef struct {
    uint64_t place;
    int64_t epoch, last_epoch;
} Position;

struct Watch {
    Caller caller;
    Follower follower;
    uint64_t series;
    json_t *pending; // the events of the next read
    json_t *ending;  // the job, if it is known to have ended
    bool ended;      // no more events follow those pending
};

static bool is_of_one_job(const Watch *watch) {
    return *watch->follower.job_id;
}

static char *write_id(char id[EVENT_ID_SIZE], const Watch *watch, Position at) {
    int used = snprintf(id, EVENT_ID_SIZE, "%" PRIx64 "-%" PRIu64, watch->series, at.place);
    if (at.last_epoch > 0)
        snprintf(id + used, EVENT_ID_SIZE - (size_t)used, "-%" PRId64 "-%" PRId64, at.epoch,
                 at.last_epoch);
    return id;
}

static bool read_id(Position *at, const Watch *watch, const char *id) {
    char *rest = strchrnul(id, '-'), genuine[EVENT_ID_SIZE];
    at->place = strtoull(rest + (*rest == '-'), &rest, 10);
    at->epoch = strtoll(rest + (*rest == '-'), &rest, 10);
    at->last_epoch = strtoll(rest + (*rest == '-'), nullptr, 10);
    return strcmp(id, write_id(genuine, watch, *at)) == 0;
}

static bool add_event(Watch *watch, const char *id, const char *name, json_t *data, Error *err) {
    if (json_array_append_new(watch->pending,
                              json_pack("{ss ss sO}", "id", id, "event", name, "data", data)) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

static bool add_event_at(Watch *watch, Position at, const char *name, json_t *data, Error *err) {
    char id[EVENT_ID_SIZE];
    return add_event(watch, write_id(id, watch, at), name, data, err);
}

// The losses that are still to come at that position.
static bool add_losses(Watch *watch, Position at, const json_t *losses, Error *err) {
    for (size_t i = 0; i < curve_json_count(losses); i++) {
        Loss loss = curve_json_at(losses, i);
        if (loss.epoch <= at.epoch || loss.epoch > at.last_epoch)
            continue;
        at.epoch = loss.epoch;
        json_auto_t *data = feed_describe_loss(watch->follower.job_id, loss);
        TRY(add_event_at(watch, at, "loss", data, err));
    }
    return true;
}

static bool add_done(Watch *watch, json_t *job, Error *err) {
    watch->ended = true;
    return add_event(watch, DONE_ID, "done", job, err);
}

static bool has_ended(const json_t *job) {
    return json_is_string(json_object_get(job, "finished_at"));
}

// feed_catch_up(), with the snapshot's "data" as of the same moment.
static json_t *catch_up(Watch *watch, Error *err) {
    const Caller *caller = &watch->caller;
    const char *id = watch->follower.job_id;
    json_auto_t *query = json_pack("{ss si}", "status", "running", "limit", 1000);
    LOCKED(&caller->library->changing);
    json_auto_t *data =
        *id ? library_get(caller, KIND_JOB, id, err) : library_list(caller, KIND_JOB, query, err);
    json_auto_t *moment =
        data ? feed_catch_up(caller->library->feed, &watch->follower, err) : nullptr;
    TRY(moment);
    if (*id && !json_object_get(moment, "losses") && !has_ended(data)) // it may start at any time
        json_object_set_new(moment, "losses", stored_losses(caller, data, err));
    json_object_set(moment, "data", data);
    return TAKE(moment);
}

static bool add_snapshot(Watch *watch, Error *err) {
    json_auto_t *moment = catch_up(watch, err);
    TRY(moment);
    json_t *data = json_object_get(moment, "data");
    const json_t *progress = json_object_get(moment, "progress");
    Position at = {.place = (uint64_t)json_integer_value(json_object_get(moment, "place"))};
    if (!is_of_one_job(watch)) {
        const json_t *items = json_object_get(data, "items");
        for (size_t i = 0; i < json_array_size(items); i++)
            show_progress(json_array_get(items, i), progress);
        json_object_del(data, "next");
        return add_event_at(watch, at, "snapshot", data, err);
    }
    show_progress(data, progress);
    json_auto_t *losses =
        json_incref(json_object_get(moment, "losses")) ?: stored_losses(&watch->caller, data, err);
    TRY(losses);
    at.last_epoch = curve_json_at(losses, curve_json_count(losses) - 1).epoch;
    return add_event_at(watch, at, "snapshot", data, err) && add_losses(watch, at, losses, err) &&
           (!has_ended(data) || add_done(watch, data, err));
}

// The watched job, once the feed has every change that it shows.
static json_t *get_settled(const Watch *watch, Error *err) {
    LOCKED(&watch->caller.library->changing);
    return library_get(&watch->caller, KIND_JOB, watch->follower.job_id, err);
}

static bool resume(Watch *watch, const char *last_event_id, Error *err) {
    const Caller *caller = &watch->caller;
    if (is_of_one_job(watch)) {
        json_auto_t *job = get_settled(watch, err);
        TRY(job);
        watch->ending = has_ended(job) ? TAKE(job) : nullptr;
    }
    if ((watch->ended = watch->ending && strcmp(last_event_id, DONE_ID) == 0))
        return true;
    Position at;
    if (!read_id(&at, watch, last_event_id) ||
        !feed_seek(caller->library->feed, &watch->follower, at.place))
        return add_snapshot(watch, err);
    if (!is_of_one_job(watch) || at.epoch >= at.last_epoch)
        return true;
    json_auto_t *losses = library_job_losses(caller, watch->follower.job_id, err);
    return losses && add_losses(watch, at, losses, err);
}

Watch *watch_open(const Caller *caller, const char *job_id, const char *last_event_id, Error *err) {
    json_auto_t *job = job_id ? library_get(caller, KIND_JOB, job_id, err) : nullptr;
    TRY(job || !job_id);
    AUTO(watch_close) Watch *watch = NEW(Watch, err);
    TRY(watch);
    Feed *feed = caller->library->feed;
    *watch = (Watch){.caller = {.library = caller->library, .user = caller->user},
                     .follower = {.user = caller->user, .wake_fd = -1},
                     .series = feed_origin(feed)};
    snprintf(watch->follower.job_id, ID_SIZE, "%s", job_id ? job_id : "");
    for (const char *c = job_id ? job_id : caller->user.name; *c; c++)
        watch->series = 31 * watch->series + (unsigned char)*c;
    if ((watch->follower.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        FAIL_ERRNO(err, "cannot open a stream");
    feed_join(feed, &watch->follower);
    TRY(watch->pending = json_made(json_array(), err));
    TRY(last_event_id ? resume(watch, last_event_id, err) : add_snapshot(watch, err));
    return TAKE(watch);
}

void watch_close(Watch *watch) {
    if (!watch)
        return;
    if (watch->follower.wake_fd >= 0)
        feed_leave(watch->caller.library->feed, &watch->follower);
    auto_close(&watch->follower.wake_fd);
    json_decref(watch->pending);
    json_decref(watch->ending);
    free(watch);
}

// An abridged job with its whole spec, which never changes.
static json_t *restore_spec(const Watch *watch, const json_t *abridged, Error *err) {
    json_auto_t *now = library_get(&watch->caller, KIND_JOB, watch->follower.job_id, err);
    TRY(now);
    json_t *job = json_loads(json_verbatim_text(abridged), 0, nullptr);
    json_object_set(job, "spec", json_object_get(now, "spec"));
    return json_made(job, err);
}

static bool add_from_feed(Watch *watch, const json_t *event, Error *err) {
    json_t *given = json_object_get(event, "data");
    if (!given)
        return add_snapshot(watch, err);
    bool restores = is_of_one_job(watch) && json_is_true(json_object_get(event, "abridged"));
    json_auto_t *data = restores ? restore_spec(watch, given, err) : json_incref(given);
    Position at = {.place = (uint64_t)json_integer_value(json_object_get(event, "place"))};
    TRY(data && add_event_at(watch, at, json_text_at(event, "event"), data, err));
    return !is_of_one_job(watch) || !json_is_true(json_object_get(event, "ends")) ||
           add_done(watch, data, err);
}

static bool add_news(Watch *watch, Error *err) {
    eventfd_t wakes;
    eventfd_read(watch->follower.wake_fd, &wakes);
    json_auto_t *events = feed_read(watch->caller.library->feed, &watch->follower, err);
    TRY(events);
    for (size_t i = 0; i < json_array_size(events) && !watch->ended; i++)
        TRY(add_from_feed(watch, json_array_get(events, i), err));
    // Its last status came before the place that this watch resumed from.
    return json_array_size(events) > 0 || !watch->ending || add_done(watch, watch->ending, err);
}

json_t *watch_read(Watch *watch, Error *err) {
    TRY(watch->ended || json_array_size(watch->pending) > 0 || add_news(watch, err));
    Caller now = watch->caller;
    TRY(!*now.user.token_id || library_authenticate_id(&now, watch->caller.user.token_id, err));
    json_t *events = json_copy(watch->pending);
    json_array_clear(watch->pending);
    return json_made(events, err);
}

int watch_fd(const Watch *watch) {
    return watch->follower.wake_fd;
}

bool watch_is_over(const Watch *watch) {
    return watch->ended && json_array_size(watch->pending) == 0;
}

// Another process revokes tokens, so no event tells of it.
bool wake_revoked_watches(Library *library, Error *err) {
    json_auto_t *ids = feed_tokens(library->feed);
    const char *id;
    json_t *unused;
    json_object_foreach(ids, id, unused) {
        if (library_authenticate_id(&(Caller){.library = library}, id, err))
            continue;
        TRY(err->code == ERR_UNAUTHORIZED);
        feed_wake_holders(library->feed, id);
    }
    return true;
}
