// Follows one job, or all that the caller can see, as a series of events.
#pragma once

#include "service/library/library.h"

typedef struct Watch Watch;

// `job_id` is null for all. The events go on after `last_event_id`, or begin with a snapshot if
// that is null or of no use.
Watch *watch_open(const Caller *caller, const char *job_id, const char *last_event_id, Error *err);
void watch_close(Watch *watch);
DEFINE_AUTO(Watch, watch_close)

// The next few events as [{"id", "event", "data"}]; none if there is nothing new. It fails once the
// caller may watch no longer, or the library drains.
json_t *watch_read(Watch *watch, Error *err);
// After a read that gave no event, this becomes readable when there may be one.
int watch_fd(const Watch *watch);
// Whether the job's last event has been read, by this watch or by the one that it resumes.
bool watch_is_over(const Watch *watch);

// The job's loss curve so far (service/tasks/curve.h).
json_t *library_job_losses(const Caller *caller, const char *id, Error *err);
