// An event becomes one word: its cell (plane and pixel) above its only feature, or else its number.
// A stable radix sort on the cell then brings each pixel's events together in time order. The cost
// follows the events alone, not the sensor's size.
#include "service/grids/groups.h"

#include <string.h>

#include "common/clones.h"

enum { MAX_DIGIT_BITS = 11, MIN_DIGIT_BITS = 4 };

INLINE uint32_t cell_of(uint64_t key) {
    return (uint32_t)(key >> 32);
}

INLINE int bit_width(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

void *surface_reserve(Surface *surface, size_t bytes, Error *err) {
    if (bytes > surface->bytes) {
        free(surface->memory);
        surface->memory = allocate(bytes, 1, err);
        surface->bytes = surface->memory ? bytes : 0;
    }
    return surface->memory;
}

HOT static bool compute_u(float *rows, const Slice *slice, const void *, Surface *, Error *) {
    Timing timing = slice_timing(slice);
    const Event *events = slice->events;
    size_t count = slice->count;
    if (slice->t_end_us - slice->t_start_us > INT32_MAX) {
        for (size_t i = 0; i < count; i++)
            rows[i] = timing_u(timing, events[i].t_us);
        return true;
    }
    for (size_t i = 0; i < count; i++) // AVX2 converts only 32-bit integers
        rows[i] = (float)((int32_t)(events[i].t_us - timing.t_start_us) * timing.per_us +
                          timing.at_start);
    return true;
}

const Features time_features = {1, compute_u, nullptr};

// Downscales the events and drops the unwanted polarity, in place. Returns how many are left.
static size_t select_events(Event *events, size_t count, const Grouping *grouping) {
    if (grouping->downscale > 1) {
        uint64_t reciprocal = UINT32_MAX / grouping->downscale + 1; // exact for 16-bit numbers
        for (size_t i = 0; i < count; i++) {
            events[i].x = (uint16_t)(events[i].x * reciprocal >> 32);
            events[i].y = (uint16_t)(events[i].y * reciprocal >> 32);
        }
    }
    if (grouping->polarity != POLARITY_ON && grouping->polarity != POLARITY_OFF)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        Event event = events[kept] = events[i];
        kept += event.on == (grouping->polarity == POLARITY_ON);
    }
    return kept;
}

// A quarter of an Event, or a float: one size, so that a loop over both goes into vectors.
typedef uint32_t Word __attribute__((may_alias));

// `rows` is read even if they are not `lone` features: a masked load from null is very slow.
HOT static void make_keys(uint64_t *restrict keys, const Slice *slice, const float *rows,
                          bool lone) {
    const Grouping *grouping = slice->grouping;
    uint32_t width = grouping->width;
    uint32_t on_offset = grouping->polarity == POLARITY_SPLIT ? width * grouping->height : 0;
    const Word *words = (const Word *)slice->events, *loads = (const Word *)rows;
    for (size_t i = 0, count = slice->count; i < count; i++) {
        uint32_t place = words[4 * i + 2], on = words[4 * i + 3], load = loads[i];
        keys[i] = (uint64_t)(on * on_offset + (place >> 16) * width + (place & 0xffff)) << 32 |
                  (lone ? load : (uint32_t)i);
    }
}

// Returns whichever of `keys` and `spare` ends up sorted.
HOT static uint64_t *sort_by_cell(uint64_t *keys, uint64_t *spare, size_t count, int cell_bits) {
    // A table larger than the window would cost more to sum than the passes that it saves.
    int widest = MIN(MAX(bit_width(count), MIN_DIGIT_BITS), MAX_DIGIT_BITS);
    int passes = (cell_bits + widest - 1) / widest;
    for (int pass = 0, shift = 32; pass < passes; pass++) {
        int digit_bits = (cell_bits + passes - 1) / passes;
        uint32_t next[1 << MAX_DIGIT_BITS], mask = (1U << digit_bits) - 1;
        memset(next, 0, (mask + 1) * sizeof *next);
        for (size_t i = 0; i < count; i++)
            next[keys[i] >> shift & mask]++;
        for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
            uint32_t here = next[digit];
            next[digit] = total;
            total += here;
        }
        for (size_t i = 0; i < count; i++)
            spare[next[keys[i] >> shift & mask]++] = keys[i];
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
        shift += digit_bits;
    }
    return keys;
}

static size_t count_below(const uint64_t *keys, size_t count, uint32_t cell) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (cell_of(keys[middle]) < cell)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

HOT static void add_features(Groups *groups, const uint64_t *keys, size_t count, size_t width) {
    float *out = groups->features.items + groups->event_count * width;
    for (size_t i = 0; width == 1 && i < count; i++)
        memcpy(&out[i], &(uint32_t){(uint32_t)keys[i]}, sizeof *out);
    for (size_t i = 0; width > 1 && i < count; i++)
        memcpy(out + i * width, groups->rows.items + (uint32_t)keys[i] * width,
               width * sizeof *out);
}

HOT static void add_plane(Groups *groups, const uint64_t *keys, size_t count, uint32_t first_cell) {
    uint32_t *pixels = groups->pixels.items, *starts = groups->starts.items, previous = UINT32_MAX;
    size_t sequence = groups->pixels.count, event = groups->event_count;
    for (size_t i = 0; i < count; i++, event++) {
        uint32_t cell = cell_of(keys[i]);
        // Written for every event and kept only for a pixel's first, which spares a branch.
        pixels[sequence] = cell - first_cell;
        starts[sequence] = (uint32_t)event;
        sequence += cell != previous;
        previous = cell;
    }
    starts[sequence] = (uint32_t)event;
    groups->pixels.count = sequence;
    groups->event_count = event;
    groups->plane_ends.items[groups->plane_ends.count++] = (uint32_t)sequence;
}

bool groups_add(Groups *groups, Window *window, ClipSet *set, const Grouping *grouping,
                const Features *features, Error *err) {
    size_t planes = polarity_planes(grouping->polarity), count = window->events;
    uint32_t plane_cells = grouping->width * grouping->height;
    size_t most_sequences = groups->pixels.count + MIN(count, planes * plane_cells) + 1;
    TRY(RESERVE(groups->events, count + 1, err) && RESERVE(groups->keys, 2 * count + 1, err) &&
        RESERVE(groups->rows, count * features->count + 1, err) &&
        RESERVE(groups->plane_ends, groups->plane_ends.count + planes, err) &&
        RESERVE(groups->pixels, most_sequences, err) &&
        RESERVE(groups->starts, most_sequences, err) &&
        RESERVE(groups->features, (groups->event_count + count) * features->count + 1, err));
    TRY(window_read(groups->events.items, window, set, err));
    count = select_events(groups->events.items, count, grouping);
    Slice slice = {groups->events.items, count, window->t_start_us, window->t_end_us, grouping};
    TRY(count == 0 ||
        features->compute(groups->rows.items, &slice, features->context, &groups->surface, err));
    make_keys(groups->keys.items, &slice, groups->rows.items, features->count == 1);
    const uint64_t *keys = sort_by_cell(groups->keys.items, groups->keys.items + count, count,
                                        bit_width(planes * plane_cells - 1));
    add_features(groups, keys, count, features->count);
    size_t first_plane = count_below(keys, count, plane_cells);
    add_plane(groups, keys, first_plane, 0);
    if (planes == 2)
        add_plane(groups, keys + first_plane, count - first_plane, plane_cells);
    return true;
}

void groups_clear(Groups *groups) {
    groups->plane_ends.count = groups->pixels.count = groups->event_count = 0;
}

void groups_release(Groups *groups) {
    free(groups->plane_ends.items);
    free(groups->pixels.items);
    free(groups->starts.items);
    free(groups->features.items);
    free(groups->rows.items);
    free(groups->surface.memory);
    free(groups->events.items);
    free(groups->keys.items);
}
