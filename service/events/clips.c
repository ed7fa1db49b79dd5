#include "service/events/clips.h"

#include <pthread.h>

enum { IDLE_FILES = 32 }; // kept open after use

typedef struct {
    const char *path;
    EventFile *open;
    int users;
    bool listed; // in `recent`
} File;

struct ClipSet {
    ARRAY(Clip) clips;
    ARRAY(File) files;
    pthread_mutex_t lock;      // guards the files' state and all below
    size_t recent[IDLE_FILES]; // a ring of the files opened last
    size_t opened;
};

ClipSet *clips_create(Error *err) {
    ClipSet *set = NEW(ClipSet, err);
    TRY(set);
    pthread_mutex_init(&set->lock, NULL);
    return set;
}

void clips_free(ClipSet *set) {
    if (!set)
        return;
    for (size_t i = 0; i < set->files.count; i++)
        event_file_close(set->files.items[i].open);
    free(set->files.items);
    free(set->clips.items);
    free(set);
}

static void close_if_unwanted(File *file) {
    if (file->users == 0 && !file->listed)
        event_file_close(TAKE(file->open));
}

static const EventFile *acquire(ClipSet *set, size_t index, Error *err) {
    File *file = &set->files.items[index];
    pthread_mutex_lock(&set->lock);
    if (!file->open && (file->open = event_file_open(file->path, err))) {
        size_t *slot = &set->recent[set->opened % IDLE_FILES];
        if (set->opened++ >= IDLE_FILES) {
            set->files.items[*slot].listed = false;
            close_if_unwanted(&set->files.items[*slot]);
        }
        *slot = index;
        file->listed = true;
    }
    const EventFile *open = file->open;
    file->users += open != NULL;
    pthread_mutex_unlock(&set->lock);
    return open;
}

static void release(ClipSet *set, size_t index) {
    pthread_mutex_lock(&set->lock);
    set->files.items[index].users--;
    close_if_unwanted(&set->files.items[index]);
    pthread_mutex_unlock(&set->lock);
}

bool clips_add_recording(ClipSet *set, const char *path, const char *name, Error *err) {
    size_t index = set->files.count;
    TRY(PUSH(set->files, (File){.path = path}, err));
    const EventFile *file = acquire(set, index, err);
    TRY(file);
    EventClip stored = *event_file_clip(file, 0);
    release(set, index);
    Clip clip = {.name = name,
                 .file = index,
                 .first = stored.first,
                 .events = stored.events,
                 .t_first_us = stored.t_first_us,
                 .t_last_us = stored.t_last_us,
                 .width = stored.width,
                 .height = stored.height};
    return PUSH(set->clips, clip, err);
}

size_t clips_count(const ClipSet *set) {
    return set->clips.count;
}

const Clip *clips_at(const ClipSet *set, size_t index) {
    return &set->clips.items[index];
}

uint64_t clips_total_events(const ClipSet *set) {
    uint64_t total = 0;
    for (size_t i = 0; i < set->clips.count; i++)
        total += set->clips.items[i].events;
    return total;
}

bool clips_read(ClipSet *set, Event *events, const Clip *clip, uint64_t first, size_t count,
                Error *err) {
    const EventFile *file = acquire(set, clip->file, err);
    TRY(file);
    bool passed = event_file_read(file, events, clip->first + first, count, err);
    release(set, clip->file);
    return passed;
}

bool clips_seek(ClipSet *set, uint64_t *before, const Clip *clip, int64_t t_us, Error *err) {
    if (t_us <= clip->t_first_us || t_us > clip->t_last_us) {
        *before = t_us <= clip->t_first_us ? 0 : clip->events;
        return true;
    }
    const EventFile *file = acquire(set, clip->file, err);
    TRY(file);
    uint64_t number = clip->first;
    bool passed = event_file_seek(file, &number, clip->index, t_us, err);
    release(set, clip->file);
    *before = number - clip->first;
    return passed;
}
