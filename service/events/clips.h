// The clips that a job reads. Their event files are opened as they are needed, so a job may name
// more recordings than a process can hold open.
#pragma once

#include "storage/event_file.h"

typedef struct {
    const char *name;
    size_t file, index;     // which of the set's files, and which clip in it
    uint64_t first, events; // numbers in that file
    int64_t t_first_us, t_last_us;
    uint32_t width, height;
} Clip;

typedef struct ClipSet ClipSet;

ClipSet *clips_create(Error *err);
void clips_free(ClipSet *set);
DEFINE_AUTO(ClipSet, clips_free)

// Adds a recording's event file as one clip. `path` and `name` must outlive the set.
bool clips_add_recording(ClipSet *set, const char *path, const char *name, Error *err);

size_t clips_count(const ClipSet *set);
const Clip *clips_at(const ClipSet *set, size_t index);
uint64_t clips_total_events(const ClipSet *set);

// Both count events from the clip's first, and are safe on any thread.
bool clips_read(ClipSet *set, Event *events, const Clip *clip, uint64_t first, size_t count,
                Error *err);
// How many of the clip's events come before t_us.
bool clips_seek(ClipSet *set, uint64_t *before, const Clip *clip, int64_t t_us, Error *err);
