// Most files are in order, so events pass straight to the writer until one is not. Then the recent
// ones are taken back, and from there on events wait in memory as a stack of sorted runs, until no
// later event can come before them. If too many wait, they go to a spill file as one sorted clip
// after another, which are merged at the end.
#include "service/events/sorter.h"

#include <string.h>

#include "common/buffers.h"
#include "common/text.h"

enum {
    MIN_HELD = BUFFER_SIZE(1 << 13),
    MAX_HELD = BUFFER_SIZE(1 << 22), // 64 MiB, and at most as much again to merge them
    MAX_RUNS = 64,                   // each run is over twice as long as the next
    MERGE_BATCH = 1 << 10,
};

// How many events had passed, and the time of the last.
typedef struct {
    uint64_t events;
    int64_t t_us;
} Mark;

struct Sorter {
    EventWriter *writer;
    int64_t reach_us;
    const char *scratch;
    bool passing;
    Mark passed, recent; // now, and when `settled` last moved
    uint64_t settled;    // so many of the passed events are out of any later one's reach
    ARRAY(Event) held, spare;
    size_t release_at; // the count of held events at which to pass some on
    size_t runs, run_starts[MAX_RUNS];
    char *spill_path;
    EventWriter *spill;
};

Sorter *sorter_create(EventWriter *writer, int64_t reach_us, const char *scratch, Error *err) {
    Sorter *sorter = NEW(Sorter, err);
    TRY(sorter);
    *sorter = (Sorter){
        writer,   reach_us, scratch, .passing = reach_us != SORTER_ANY_STEP, .release_at = MIN_HELD,
        .runs = 1};
    return sorter;
}

void sorter_free(Sorter *sorter) {
    if (!sorter)
        return;
    event_writer_free(sorter->spill);
    if (sorter->spill_path)
        unlink(sorter->spill_path);
    free(sorter->spill_path);
    free(sorter->held.items);
    free(sorter->spare.items);
    free(sorter);
}

static size_t count_until(const Event *events, size_t count, int64_t t_us) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (events[middle].t_us <= t_us)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

// Joins the last two runs. Only the events where they overlap in time move.
static bool merge_last_runs(Sorter *sorter, Error *err) {
    Event *right = sorter->held.items + sorter->run_starts[--sorter->runs];
    Event *out = sorter->held.items + sorter->run_starts[sorter->runs - 1];
    const Event *end = sorter->held.items + sorter->held.count;
    out += count_until(out, (size_t)(right - out), right->t_us);
    size_t moving = (size_t)(right - out);
    if (moving == 0)
        return true;
    TRY(RESERVE(sorter->spare, moving, err));
    const Event *left = memcpy(sorter->spare.items, out, moving * sizeof(Event));
    while (out < right)
        *out++ = right < end && right->t_us < left->t_us ? *right++ : *left++;
    return true;
}

static bool merge_all_runs(Sorter *sorter, Error *err) {
    while (sorter->runs > 1)
        TRY(merge_last_runs(sorter, err));
    return true;
}

// Merging runs of like length keeps the work at n log n, whatever the order.
static bool balance_runs(Sorter *sorter, Error *err) {
    while (sorter->runs > 1) {
        const size_t *last = &sorter->run_starts[sorter->runs - 1];
        if (last[0] - last[-1] > 2 * (sorter->held.count - last[0]))
            break;
        TRY(merge_last_runs(sorter, err));
    }
    return true;
}

static bool spill_held(Sorter *sorter, Error *err) {
    if (!sorter->spill) {
        AUTO(free) char *path = text_format(err, "%s/sort-XXXXXX", sorter->scratch);
        TRY(path);
        AUTO(close) int fd = mkstemp(path);
        if (fd < 0)
            FAIL_ERRNO(err, "cannot create a file to sort in");
        sorter->spill_path = TAKE(path);
        TRY(sorter->spill = event_writer_create(sorter->spill_path, err));
    }
    EventClip clip;
    TRY(event_writer_append(sorter->spill, sorter->held.items, sorter->held.count, err));
    sorter->held.count = 0;
    sorter->release_at = MAX_HELD;
    return event_writer_end_clip(sorter->spill, &clip, 0, 0, err);
}

static bool release(Sorter *sorter, Error *err) {
    TRY(merge_all_runs(sorter, err));
    Event *held = sorter->held.items;
    if (!sorter->spill && sorter->reach_us != SORTER_ANY_STEP) {
        int64_t settled_us = held[sorter->held.count - 1].t_us - sorter->reach_us;
        size_t settled = count_until(held, sorter->held.count, settled_us);
        TRY(event_writer_append(sorter->writer, held, settled, err));
        sorter->held.count -= settled;
        memmove(held, held + settled, sorter->held.count * sizeof(Event));
    }
    if (sorter->held.count > MAX_HELD * 3 / 4)
        return spill_held(sorter, err);
    // Waiting for several times what stayed behind keeps the share of events that move small.
    sorter->release_at = MIN(MAX_HELD, 4 * sorter->held.count + MIN_HELD);
    return true;
}

static bool pass(Sorter *sorter, const Event *events, size_t count, Error *err) {
    sorter->passed = (Mark){sorter->passed.events + count, events[count - 1].t_us};
    if (sorter->recent.events == 0 ||
        sorter->passed.t_us - sorter->recent.t_us >= sorter->reach_us) {
        sorter->settled = sorter->recent.events;
        sorter->recent = sorter->passed;
    }
    return event_writer_append(sorter->writer, events, count, err);
}

bool sorter_add(Sorter *sorter, const Event *events, size_t count, Error *err) {
    if (sorter->passing) {
        size_t unsettled = sorter->passed.events - sorter->settled;
        if (unsettled == 0 || (events[0].t_us >= sorter->passed.t_us && unsettled < MAX_HELD))
            return pass(sorter, events, count, err);
        TRY(RESERVE(sorter->held, unsettled, err));
        TRY(event_writer_take_back(sorter->writer, sorter->held.items, unsettled, err));
        sorter->held.count = unsettled;
        sorter->passing = false;
    }
    size_t held = sorter->held.count;
    if (held > 0 && events[0].t_us < sorter->held.items[held - 1].t_us) {
        TRY(balance_runs(sorter, err));
        sorter->run_starts[sorter->runs++] = held;
    }
    TRY(RESERVE(sorter->held, held + count, err));
    memcpy(sorter->held.items + held, events, count * sizeof(Event));
    sorter->held.count += count;
    return sorter->held.count < sorter->release_at || release(sorter, err);
}

// One clip of the spill file, read through its own share of a buffer.
typedef struct {
    Event *buffer, *next, *end;
    uint64_t first, unread;
} Cursor;

static bool cursor_fill(Cursor *cursor, const EventFile *file, size_t share, Error *err) {
    size_t count = MIN(share, cursor->unread);
    TRY(event_file_read(file, cursor->buffer, cursor->first, count, err));
    *cursor = (Cursor){cursor->buffer, cursor->buffer, cursor->buffer + count,
                       cursor->first + count, cursor->unread - count};
    return true;
}

// Earlier clips have earlier buffers, so addresses break ties in the file's order.
static bool comes_before(const Cursor *a, const Cursor *b) {
    return a->next->t_us < b->next->t_us || (a->next->t_us == b->next->t_us && a->next < b->next);
}

static void sift_down(Cursor *heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &heap[at]))
            return;
        Cursor parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static bool merge_spill(Sorter *sorter, Error *err) {
    AUTO(event_file_close) EventFile *file = event_file_open(sorter->spill_path, err);
    TRY(file);
    size_t count = event_file_clip_count(file);
    size_t share = MIN(MIN_HELD, MAX_HELD / count + 1);
    AUTO(free) Cursor *heap = allocate(count, sizeof(Cursor), err);
    TRY(heap && RESERVE(sorter->held, count * share, err));
    for (size_t i = count; i-- > 0;) {
        const EventClip *clip = event_file_clip(file, i);
        heap[i] =
            (Cursor){sorter->held.items + i * share, .first = clip->first, .unread = clip->events};
        TRY(cursor_fill(&heap[i], file, share, err));
        sift_down(heap, count, i);
    }
    while (count > 0) {
        Event batch[MERGE_BATCH];
        size_t n = 0;
        while (count > 0 && n < MERGE_BATCH) {
            batch[n++] = *heap->next++;
            if (heap->next == heap->end)
                TRY(cursor_fill(heap, file, share, err));
            if (heap->next == heap->end)
                *heap = heap[--count];
            sift_down(heap, count, 0);
        }
        TRY(event_writer_append(sorter->writer, batch, n, err));
    }
    return true;
}

bool sorter_finish(Sorter *sorter, Error *err) {
    TRY(merge_all_runs(sorter, err));
    if (!sorter->spill)
        return event_writer_append(sorter->writer, sorter->held.items, sorter->held.count, err);
    if (sorter->held.count > 0)
        TRY(spill_held(sorter, err));
    return event_writer_finish(sorter->spill, err) && merge_spill(sorter, err);
}
