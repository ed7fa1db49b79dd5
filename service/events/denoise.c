// A clip is cut into blocks, and a thread takes a stretch of them at a time. A
// stretch in mid-clip first replays the blocks that the filters would still remember. The cuts
// follow from the events alone.
#include "service/events/denoise.h"

#include "common/lock.h"
#include "common/threads.h"

enum {
    BLOCK_EVENTS = 1 << 18, // a clip's last block also takes the remainder
    STRETCH_BLOCKS = 8,     // at least,
    STRETCH_MEMORIES = 6,   // and this many times what is replayed, so that replaying costs little
};

// Blocks [first, end) of a clip, after a replay from block `replay`.
typedef struct {
    const Clip *clip;
    SelectionWord *kept; // the clip's
    uint64_t replay, first, end;
} Stretch;

typedef struct {
    ClipSet *set;
    const Denoising *denoising;
    double total_events;
    pthread_mutex_t lock; // guards all below
    size_t clip;          // where the next stretch starts
    uint64_t block;
    SelectionWord *kept;
    DenoiseCounts counts;
    bool failed;
} Run;

static uint64_t block_count(const Clip *clip) {
    return MAX(clip->events / BLOCK_EVENTS, clip->events > 0);
}

// The block that holds the first event at `offset_us` or more from the start of block `from`.
static bool block_at(uint64_t *block, ClipSet *set, const Clip *clip, uint64_t from,
                     int64_t offset_us, Error *err) {
    Event event;
    uint64_t before;
    TRY(clips_read(set, &event, clip, from * BLOCK_EVENTS, 1, err) &&
        clips_seek(set, &before, clip, event.t_us + offset_us, err));
    *block = before / BLOCK_EVENTS;
    return true;
}

// Leaves `stretch->clip` null when there is no more to do.
static bool take_stretch(Stretch *stretch, Run *run, Error *err) {
    LOCKED(&run->lock);
    *stretch = (Stretch){};
    if (run->failed || run->clip == clips_count(run->set))
        return true;
    const Clip *clip = clips_at(run->set, run->clip);
    uint64_t blocks = block_count(clip), first = run->block, replay = 0, end = 0;
    int64_t memory_us = denoise_memory_us(run->denoising->spec);
    TRY(first == 0 || block_at(&replay, run->set, clip, first, -memory_us, err));
    TRY(blocks <= STRETCH_BLOCKS ||
        block_at(&end, run->set, clip, first, STRETCH_MEMORIES * memory_us, err));
    run->block = MIN(MAX(end, first + STRETCH_BLOCKS), blocks);
    *stretch = (Stretch){clip, run->kept, replay, first, run->block};
    if (run->block == blocks) {
        run->kept += selection_words(clip->events);
        run->clip++;
        run->block = 0;
    }
    return true;
}

static void report(Run *run, DenoiseCounts counts) {
    LOCKED(&run->lock);
    denoise_counts_add(&run->counts, &counts);
    run->denoising->on_progress(run->denoising->context,
                                (double)run->counts.events / run->total_events);
}

static bool filter_stretch(Run *run, const Stretch *stretch, Filter *filter, Event *events,
                           Error *err) {
    const Clip *clip = stretch->clip;
    for (uint64_t block = stretch->replay; block < stretch->end; block++) {
        uint64_t first = block * BLOCK_EVENTS;
        size_t count = block + 1 == block_count(clip) ? clip->events - first : BLOCK_EVENTS;
        TRY(clips_read(run->set, events, clip, first, count, err));
        if (block == stretch->replay)
            TRY(filter_start(filter, clip->width, clip->height, events[0].t_us, err));
        SelectionWord *kept =
            block < stretch->first ? nullptr : stretch->kept + first / WORD_EVENTS;
        DenoiseCounts counts;
        TRY(filter_block(filter, kept, &counts, events, count, err));
        report(run, counts);
    }
    return true;
}

static bool filter_stretches(Run *run, Error *err) {
    AUTO(filter_free) Filter *filter = filter_create(run->denoising->spec, err);
    AUTO(free) Event *events = allocate((size_t)2 * BLOCK_EVENTS, sizeof *events, err);
    TRY(filter && events);
    if (run->total_events > 4.0 * BLOCK_EVENTS)
        prefer_huge_pages(events, 2 * sizeof *events * BLOCK_EVENTS);
    for (Stretch stretch;;) {
        TRY(take_stretch(&stretch, run, err));
        if (!stretch.clip)
            return true;
        TRY(filter_stretch(run, &stretch, filter, events, err));
    }
}

static bool member(void *context, Error *err) {
    Run *run = context;
    bool passed = filter_stretches(run, err);
    LOCKED(&run->lock);
    run->failed |= !passed;
    return passed;
}

bool denoise_clips(ClipSet *set, DenoiseCounts *counts, const Denoising *denoising, Error *err) {
    uint64_t words = 0, events = clips_total_events(set);
    *counts = (DenoiseCounts){};
    if (events == 0)
        return true;
    for (size_t i = 0; i < clips_count(set); i++)
        words += selection_words(clips_at(set, i)->events);
    AUTO(selections_free) Selections *kept = selections_create(words, denoising->folder, err);
    TRY(kept);
    Run run = {.set = set,
               .denoising = denoising,
               .total_events = (double)events,
               .lock = PTHREAD_MUTEX_INITIALIZER,
               .kept = kept->words};
    int threads = (int)MIN((uint64_t)denoising->threads, events / BLOCK_EVENTS + 1);
    TRY(threads_run(threads, member, &run, err));
    *counts = run.counts;
    clips_select(set, TAKE(kept));
    return true;
}
