// What is known of jobs only in memory: the progress and losses of those that run, and the latest
// events of all. Events are numbered from 1 and kept once, however many listen; a listener has only
// its place among them, so a slow one costs nothing and holds up nobody.
#pragma once

#include <sys/queue.h>

#include "service/tasks/curve.h"
#include "storage/tokens.h"

typedef struct Feed Feed;

Feed *feed_create(Error *err);
void feed_free(Feed *feed);
// Differs from one start of the server to the next.
uint64_t feed_origin(const Feed *feed);

// The caller makes these calls in the order of its changes to the database. `job` is as it now is.
// `losses` is the curve of its earlier tries, or null.
void feed_start(Feed *feed, const json_t *job, const json_t *losses);
void feed_status(Feed *feed, const json_t *job);
void feed_update(Feed *feed, const json_t *job); // of one that goes on running
void feed_sharing(Feed *feed, const json_t *job);
void feed_deleted(Feed *feed, const json_t *job);
// For a job that has stopped running and could not be read: every listener starts afresh.
void feed_lose(Feed *feed, const char *job_id);

// Takes a line of a task's progress. Without an "eta_s", it gets one by the time since the start.
void feed_report(Feed *feed, const char *job_id, const json_t *report);
// Reports are dropped while a job is held, so that it ends as its listeners last saw it.
void feed_hold(Feed *feed, const char *job_id, bool is_held);
// A new object: the latest progress of each running job, with "eta_s", by the job's id.
json_t *feed_progress(Feed *feed);
uint64_t feed_progress_changes(const Feed *feed);
// The job's curve as JSON, or null if it does not run.
json_t *feed_losses(Feed *feed, const char *job_id);
// The data of a "loss" event.
json_t *feed_describe_loss(const char *job_id, Loss loss);

typedef struct Follower {
    User user;
    char job_id[ID_SIZE]; // empty for all that the user can see
    int wake_fd;          // an eventfd, written when there may be something to read
    // The feed's:
    uint64_t place; // the last event that it has read, or has no use for
    LIST_ENTRY(Follower) link;
} Follower;

void feed_join(Feed *feed, Follower *follower);
void feed_leave(Feed *feed, Follower *follower);
// False if the events after `place` are not all kept.
bool feed_seek(Feed *feed, Follower *follower, uint64_t place);
// Moves past every event so far. Returns {"place", "progress", "losses"} as of that moment:
// feed_progress(), and any feed_losses() of the follower's job.
json_t *feed_catch_up(Feed *feed, Follower *follower, Error *err);
// The next few events as [{"place", "event", "data", "ends", "abridged"}]. `data` is verbatim
// (common/json.h); `ends` says that the job has; `abridged`, that its spec lacks its long lists.
// The last has no "data" if the follower must catch up. ERR_UNAVAILABLE once the feed is closed.
json_t *feed_read(Feed *feed, Follower *follower, Error *err);

// A new object whose keys are the ids of the followers' tokens.
json_t *feed_tokens(Feed *feed);
void feed_wake_holders(Feed *feed, const char *token_id);
void feed_close(Feed *feed);
