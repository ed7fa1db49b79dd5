// Two steps, each of which treats all sequences alike. The input is cut into stretches of events;
// one stretch in each run of `stride` is drawn, and the windows that begin in it are read. Their
// sequences then enter a pool that is thinned whenever it grows to twice the sample.
#include "service/grids/sample.h"

#include <string.h>

#include "common/random.h"

enum {
    EVENTS_A_SEQUENCE = 32, // read for each sequence wanted
    MIN_WINDOWS = 64,       // so that long windows, too, come from all over the input
    STRETCHES = 1024,
};
static constexpr double THINNING = 0.7;

typedef struct {
    size_t start, length; // in floats
} Entry;

typedef struct {
    const SampleSpec *spec;
    FeatureList columns; // each feature of the inputs and targets, once
    Random random;
    Groups groups;
    Window window;
    double chance; // of a sequence entering the pool
    ARRAY(Entry) entries;
    ARRAY(float) rows; // [events, columns.count]
} Pool;

static void auto_pool(Pool *pool) {
    groups_release(&pool->groups);
    free(pool->entries.items);
    free(pool->rows.items);
}

// Who stays cannot be predicted, so it is settled without a branch before any row moves.
static void thin(Pool *pool) {
    Entry *entries = pool->entries.items;
    Random random = pool->random;
    size_t kept = 0, floats = 0;
    for (size_t i = 0, count = pool->entries.count; i < count; i++) {
        entries[kept] = entries[i];
        kept += random_between(&random, 0, 1) < THINNING;
    }
    for (size_t i = 0; i < kept; floats += entries[i++].length) {
        memmove(pool->rows.items + floats, pool->rows.items + entries[i].start,
                entries[i].length * sizeof(float));
        entries[i].start = floats;
    }
    pool->random = random;
    pool->entries.count = kept;
    pool->rows.count = floats;
    pool->chance *= THINNING;
}

static bool add_window(Pool *pool, Error *err) {
    const SampleSpec *spec = pool->spec;
    const Clip *clip = pool->window.clip;
    Grouping grouping = {downscaled(clip->width, spec->downscale),
                         downscaled(clip->height, spec->downscale), spec->downscale,
                         spec->polarity};
    Features features = features_of(&pool->columns);
    groups_clear(&pool->groups);
    TRY(groups_add(&pool->groups, &pool->window, spec->clips, &grouping, &features, err));
    Sequences found = groups_sequences(&pool->groups);
    for (size_t s = 0; s < found.count; s++) {
        if (random_between(&pool->random, 0, 1) >= pool->chance)
            continue;
        Entry entry = {pool->rows.count,
                       MIN(sequence_length(&found, s), spec->max_length) * features.count};
        TRY(PUSH(pool->entries, entry, err) &&
            RESERVE(pool->rows, entry.start + entry.length, err));
        memcpy(pool->rows.items + entry.start,
               found.inputs + found.starts[s + 1] * features.count - entry.length,
               entry.length * sizeof(float));
        pool->rows.count += entry.length;
        // The margin keeps a thinned pool above the sample's size, however small that is.
        if (pool->entries.count == 2 * spec->max_sequences + 256)
            thin(pool);
    }
    return true;
}

// The windows whose first event is in [event, end).
static bool add_stretch(Pool *pool, const Clip *clip, uint64_t event, uint64_t end, Error *err) {
    const SampleSpec *spec = pool->spec;
    Window *window = &pool->window;
    while (event < end) {
        uint64_t number;
        TRY(window_number_of(&number, spec->clips, clip, spec->window, event, err));
        if (number >= windows_count(spec->window, clip))
            break;
        TRY(window_find(window, spec->clips, clip, spec->window, number, err));
        if (window->first >= event && window->first < end)
            TRY(add_window(pool, err));
        event = window->first + window->events;
    }
    return true;
}

static bool fill(Pool *pool, uint64_t total, uint64_t stretch, uint64_t stride, Error *err) {
    ClipSet *clips = pool->spec->clips;
    pool->entries.count = pool->rows.count = 0;
    pool->chance = 1;
    size_t index = 0;
    uint64_t clip_start = 0; // counted through all clips, as `from` and `to` are
    for (uint64_t run = 0; run < total; run += stretch * stride) {
        uint64_t from = run + stretch * random_below(&pool->random, stride);
        for (uint64_t to = MIN(from + stretch, total); from < to;) {
            const Clip *clip = clips_at(clips, index);
            uint64_t clip_end = clip_start + clip->events;
            if (from >= clip_end) {
                clip_start = clip_end;
                index++;
                continue;
            }
            TRY(add_stretch(pool, clip, from - clip_start, MIN(to, clip_end) - clip_start, err));
            from = clip_end;
        }
    }
    return true;
}

// Windows with given ends may overlap or leave gaps, so they are drawn by number.
static bool fill_from_ends(Pool *pool, Error *err) {
    const SampleSpec *spec = pool->spec;
    uint64_t ends = json_array_size(spec->window->ends_us), total = ends * clips_count(spec->clips);
    uint64_t stride = total / STRETCHES + 1;
    pool->chance = 1;
    for (uint64_t run = 0; run < total; run += stride) {
        uint64_t drawn = run + random_below(&pool->random, stride);
        if (drawn < total)
            TRY(window_find(&pool->window, spec->clips, clips_at(spec->clips, drawn / ends),
                            spec->window, drawn % ends, err) &&
                add_window(pool, err));
    }
    return true;
}

// Where the feature is among the columns, or their count.
static int column_of(const FeatureList *columns, Feature feature) {
    int column = 0;
    while (column < columns->count && columns->items[column] != feature)
        column++;
    return column;
}

// The wanted features of the pool's first `count` entries, as [events, wanted->count].
static float *gather(const Pool *pool, size_t count, const FeatureList *wanted, Error *err) {
    const size_t width = (size_t)pool->columns.count;
    int columns[FEATURE_COUNT];
    for (int i = 0; i < wanted->count; i++)
        columns[i] = column_of(&pool->columns, wanted->items[i]);
    float *values = allocate(pool->rows.count / width, wanted->count * sizeof *values, err);
    TRY(values);
    float *to = values;
    for (const Entry *entry = pool->entries.items; count > 0; count--, entry++)
        for (size_t at = entry->start; at < entry->start + entry->length; at += width)
            for (int i = 0; i < wanted->count; i++)
                *to++ = pool->rows.items[at + columns[i]];
    return values;
}

static Sample *draw_from(Pool *pool, Error *err) {
    AUTO(sample_free) Sample *sample = NEW(Sample, err);
    TRY(sample);
    sample->count = MIN(pool->entries.count, pool->spec->max_sequences);
    TRY(sample->starts = allocate(sample->count + 1, sizeof *sample->starts, err));
    Entry *entries = pool->entries.items;
    for (size_t s = 0; s < sample->count; s++) {
        size_t drawn = s + random_below(&pool->random, pool->entries.count - s);
        Entry entry = entries[drawn];
        entries[drawn] = entries[s];
        entries[s] = entry;
        sample->starts[s + 1] = sample->starts[s] + (uint32_t)entry.length / pool->columns.count;
    }
    TRY(sample->inputs = gather(pool, sample->count, pool->spec->inputs, err));
    TRY(sample->targets = gather(pool, sample->count, pool->spec->targets, err));
    return TAKE(sample);
}

Sample *sample_draw(const SampleSpec *spec, Error *err) {
    AUTO(pool) Pool pool = {.spec = spec, .random = {spec->seed}};
    pool.columns = *spec->inputs;
    for (int i = 0; i < spec->targets->count; i++)
        if (column_of(&pool.columns, spec->targets->items[i]) == pool.columns.count)
            pool.columns.items[pool.columns.count++] = spec->targets->items[i];
    if (spec->window->ends_us)
        return fill_from_ends(&pool, err) ? draw_from(&pool, err) : nullptr;
    uint64_t total = clips_total_events(spec->clips);
    double windows = 1;
    for (size_t i = 0; i < clips_count(spec->clips); i++)
        windows += (double)windows_count(spec->window, clips_at(spec->clips, i));
    uint64_t budget = MAX(spec->max_sequences * EVENTS_A_SEQUENCE,
                          (uint64_t)((double)total / windows) * MIN_WINDOWS);
    // Long sequences, or windows that give none, can leave the pool short; then read more.
    for (;; budget *= 4) {
        uint64_t stride = MAX(total / budget, 1);
        TRY(fill(&pool, total, stride > 1 ? budget / STRETCHES + 1 : total, stride, err));
        if (stride == 1 || pool.entries.count >= spec->max_sequences)
            return draw_from(&pool, err);
    }
}

void sample_free(Sample *sample) {
    if (!sample)
        return;
    free(sample->starts);
    free(sample->inputs);
    free(sample->targets);
    free(sample);
}
