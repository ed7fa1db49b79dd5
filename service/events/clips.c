#include "service/events/clips.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    IDLE_FILES = 32,       // kept open after use
    SIFT_EVENTS = 1 << 13, // read at a time from a filtered clip
};

typedef struct {
    const char *path;
    EventFile *open;
    int users;
    bool listed; // in `recent`
} File;

struct ClipSet {
    ClipList clips;
    Selections *kept;
    ARRAY(File) files;
    Dataset dataset;
    pthread_mutex_t lock;      // guards the files' state and all below
    size_t recent[IDLE_FILES]; // a ring of the files opened last
    size_t opened;
};

ClipSet *clips_create(Error *err) {
    ClipSet *set = NEW(ClipSet, err);
    TRY(set);
    pthread_mutex_init(&set->lock, nullptr);
    return set;
}

void clips_free(ClipSet *set) {
    if (!set)
        return;
    for (size_t i = 0; i < set->files.count; i++)
        event_file_close(set->files.items[i].open);
    free(set->files.items);
    free(set->clips.items);
    selections_free(set->kept);
    free(set->dataset.classes.items);
    free(set->dataset.splits.items);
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
    file->users += open != nullptr;
    pthread_mutex_unlock(&set->lock);
    return open;
}

static void release(ClipSet *set, size_t index) {
    pthread_mutex_lock(&set->lock);
    set->files.items[index].users--;
    close_if_unwanted(&set->files.items[index]);
    pthread_mutex_unlock(&set->lock);
}

static const EventFile *add_file(ClipSet *set, const char *path, Error *err) {
    TRY(PUSH(set->files, (File){.path = path}, err));
    return acquire(set, set->files.count - 1, err);
}

// From the file that was added last.
static bool add_clip(ClipSet *set, const EventFile *file, ClipLabel label, int64_t class_index,
                     Error *err) {
    const EventClip *stored = event_file_clip(file, label.clip);
    Clip clip = {.name = label.name,
                 .file = set->files.count - 1,
                 .index = label.clip,
                 .first = stored->first,
                 .events = stored->events,
                 .t_first_us = stored->t_first_us,
                 .t_last_us = stored->t_last_us,
                 .t_start_us = label.t_start_us,
                 .t_end_us = label.t_end_us,
                 .width = stored->width,
                 .height = stored->height,
                 .label = class_index};
    return PUSH(set->clips, clip, err);
}

bool clips_add_recording(ClipSet *set, const char *path, const char *name, Error *err) {
    const EventFile *file = add_file(set, path, err);
    TRY(file);
    ClipLabel whole = {.name = name, .t_start_us = NO_TIME, .t_end_us = NO_TIME};
    bool passed = add_clip(set, file, whole, -1, err);
    release(set, set->files.count - 1);
    return passed;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// Neighbours mostly share a name, so that leaves few to sort.
static bool note_name(Names *names, const char *name, Error *err) {
    return !name || (names->count > 0 && strcmp(names->items[names->count - 1], name) == 0) ||
           PUSH(*names, name, err);
}

static void sort_names(Names *names) {
    if (names->count == 0)
        return;
    qsort(names->items, names->count, sizeof *names->items, compare_names);
    size_t distinct = 1;
    for (size_t i = 1; i < names->count; i++)
        if (strcmp(names->items[i], names->items[distinct - 1]) != 0)
            names->items[distinct++] = names->items[i];
    names->count = distinct;
}

static bool survey(Dataset *dataset, const EventFile *file, Error *err) {
    for (size_t i = 0; i < event_file_label_count(file); i++) {
        ClipLabel label = event_file_label(file, i);
        TRY(note_name(&dataset->classes, label.class_name, err));
        TRY(note_name(&dataset->splits, label.split, err));
        dataset->width = MAX(dataset->width, event_file_clip(file, label.clip)->width);
        dataset->height = MAX(dataset->height, event_file_clip(file, label.clip)->height);
    }
    sort_names(&dataset->classes);
    sort_names(&dataset->splits);
    return true;
}

static int64_t index_of(const Names *names, const char *name) {
    const char **found =
        name ? bsearch(&name, names->items, names->count, sizeof name, compare_names) : nullptr;
    return found ? found - names->items : -1;
}

SplitList dataset_list_splits(const Dataset *dataset) {
    SplitList list = {ALL_SPLITS};
    for (size_t i = 0; i < dataset->splits.count; i++) {
        size_t used = strlen(list.text);
        snprintf(list.text + used, sizeof list.text - used, ", %s", dataset->splits.items[i]);
    }
    return list;
}

bool clips_add_dataset(ClipSet *set, const char *path, const char *split, Error *err) {
    const EventFile *file = add_file(set, path, err); // never released: it holds the names
    TRY(file && survey(&set->dataset, file, err));
    bool all = strcasecmp(split, ALL_SPLITS) == 0;
    for (size_t i = 0; i < event_file_label_count(file); i++) {
        ClipLabel label = event_file_label(file, i);
        if (all || (label.split && strcasecmp(label.split, split) == 0))
            TRY(add_clip(set, file, label, index_of(&set->dataset.classes, label.class_name), err));
    }
    if (set->clips.count == 0)
        FAIL(err, ERR_INVALID, "the dataset has no split '%.80s'; choose from: %s", split,
             dataset_list_splits(&set->dataset).text);
    return true;
}

const Dataset *clips_dataset(const ClipSet *set) {
    return &set->dataset;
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

static bool read_kept(const EventFile *file, Event *events, const Clip *clip, uint64_t first,
                      size_t count, Error *err) {
    Event stored[SIFT_EVENTS];
    uint64_t end = selection_find(clip->kept, clip->stored_events, first + count - 1) + 1;
    for (size_t done = 0; done < count;) {
        uint64_t at = selection_find(clip->kept, clip->stored_events, first + done);
        size_t run = MIN(end - at, SIFT_EVENTS);
        TRY(event_file_read(file, stored, clip->first + at, run, err));
        done += selection_copy(events + done, stored, clip->kept, at, run);
    }
    return true;
}

bool clips_read(ClipSet *set, Event *events, const Clip *clip, uint64_t first, size_t count,
                Error *err) {
    const EventFile *file = acquire(set, clip->file, err);
    TRY(file);
    bool passed = clip->kept && count > 0
                      ? read_kept(file, events, clip, first, count, err)
                      : event_file_read(file, events, clip->first + first, count, err);
    release(set, clip->file);
    return passed;
}

bool clips_seek(ClipSet *set, uint64_t *before, const Clip *clip, int64_t t_us, Error *err) {
    if (clip->events == 0 || t_us <= clip->t_first_us || t_us > clip->t_last_us) {
        *before = t_us <= clip->t_first_us ? 0 : clip->events;
        return true;
    }
    const EventFile *file = acquire(set, clip->file, err);
    TRY(file);
    uint64_t number = clip->first;
    bool passed = event_file_seek(file, &number, clip->index, t_us, err);
    release(set, clip->file);
    *before = clip->kept ? selection_rank(clip->kept, number - clip->first) : number - clip->first;
    return passed;
}

void clip_narrow_range(Clip *clip, int64_t t_start_us, int64_t t_end_us) {
    clip->t_start_us = MAX(clip->t_start_us, t_start_us);
    if (clip->t_end_us == NO_TIME || (t_end_us != NO_TIME && t_end_us < clip->t_end_us))
        clip->t_end_us = t_end_us;
}

bool clip_restrict(Clip *clip, ClipSet *set, int64_t t_start_us, int64_t t_end_us, Error *err) {
    uint64_t first, end = clip->events;
    TRY(clips_seek(set, &first, clip, t_start_us, err));
    TRY(t_end_us == NO_TIME || clips_seek(set, &end, clip, t_end_us, err));
    if (first < end && end - first < clip->events) {
        Event earliest, latest;
        TRY(clips_read(set, &earliest, clip, first, 1, err) &&
            clips_read(set, &latest, clip, end - 1, 1, err));
        clip->t_first_us = earliest.t_us;
        clip->t_last_us = latest.t_us;
    }
    clip->first += first;
    clip->events = end - first;
    clip_narrow_range(clip, t_start_us, t_end_us);
    return true;
}

bool clips_restrict(ClipSet *set, int64_t t_start_us, int64_t t_end_us, Error *err) {
    for (size_t i = 0; i < set->clips.count; i++)
        TRY(clip_restrict(&set->clips.items[i], set, t_start_us, t_end_us, err));
    return true;
}

void clips_keep_run(ClipSet *set, size_t first, size_t end) {
    set->clips.count = end - first;
    if (first > 0)
        memmove(set->clips.items, set->clips.items + first, set->clips.count * sizeof(Clip));
}

void clips_swap(ClipSet *set, ClipList *clips) {
    ClipList old = set->clips;
    set->clips = *clips;
    *clips = old;
}

void clips_select(ClipSet *set, Selections *kept) {
    set->kept = kept;
    SelectionWord *words = kept->words;
    for (Clip *clip = set->clips.items; clip < set->clips.items + set->clips.count; clip++) {
        clip->kept = words;
        clip->stored_events = clip->events;
        clip->events = selection_finish(words, clip->stored_events);
        words += selection_words(clip->stored_events);
    }
}
