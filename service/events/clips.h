// The clips that a job reads. Their event files are opened as they are needed, so a job may name
// more recordings than a process can hold open.
#pragma once

#include "service/events/selection.h"

typedef struct {
    const char *name;
    size_t file, index;     // which of the set's files, and which clip in it
    uint64_t first, events; // numbers in that file
    int64_t t_first_us, t_last_us;
    int64_t t_start_us, t_end_us; // the range that it was cut from, or NO_TIME
    uint32_t width, height;
    int64_t label; // an index into the set's classes, or -1
    // Once a clip is filtered, `events` counts those that `kept` chooses among `stored_events`. Its
    // times stay, so that windows by time lie where they would without the filter.
    const SelectionWord *kept;
    uint64_t stored_events;
} Clip;

typedef ARRAY(Clip) ClipList;

static inline void auto_clip_list(ClipList *list) {
    free(list->items);
}

typedef ARRAY(const char *) Names;

// What a set takes from its whole dataset, so that the splits agree.
typedef struct {
    Names classes, splits;  // sorted
    uint32_t width, height; // the largest
} Dataset;

#define ALL_SPLITS "all"

typedef struct {
    char text[200];
} SplitList;
// What a job can name as its split, for a message.
SplitList dataset_list_splits(const Dataset *dataset);

typedef struct ClipSet ClipSet;

ClipSet *clips_create(Error *err);
void clips_free(ClipSet *set);
DEFINE_AUTO(ClipSet, clips_free)

// Adds a recording's event file as one clip. `path` and `name` must outlive the set.
bool clips_add_recording(ClipSet *set, const char *path, const char *name, Error *err);

// Fills an empty set with one split of a dataset's event file, or with ALL_SPLITS. A split that the
// dataset lacks is ERR_INVALID.
bool clips_add_dataset(ClipSet *set, const char *path, const char *split, Error *err);
// Zeroed for a set of recordings.
const Dataset *clips_dataset(const ClipSet *set);

// Narrows the clip's own range to [t_start_us, t_end_us), either of which may be NO_TIME.
void clip_narrow_range(Clip *clip, int64_t t_start_us, int64_t t_end_us);
// The same, and the clip then holds only the events within it, perhaps none. Before any filter.
bool clip_restrict(Clip *clip, ClipSet *set, int64_t t_start_us, int64_t t_end_us, Error *err);
// The same for every clip.
bool clips_restrict(ClipSet *set, int64_t t_start_us, int64_t t_end_us, Error *err);

// Drops all clips but [first, end). Before any filter.
void clips_keep_run(ClipSet *set, size_t first, size_t end);
// Exchanges the set's clips for others that were made from them.
void clips_swap(ClipSet *set, ClipList *clips);
// Filters the clips, once. The set takes `kept`, which has each clip's selection_words() in turn.
void clips_select(ClipSet *set, Selections *kept);

size_t clips_count(const ClipSet *set);
const Clip *clips_at(const ClipSet *set, size_t index);
uint64_t clips_total_events(const ClipSet *set);

// Both count events from the clip's first, and are safe on any thread.
bool clips_read(ClipSet *set, Event *events, const Clip *clip, uint64_t first, size_t count,
                Error *err);
// How many of the clip's events come before t_us.
bool clips_seek(ClipSet *set, uint64_t *before, const Clip *clip, int64_t t_us, Error *err);
