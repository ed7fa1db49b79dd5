// An event becomes one word, its cell (plane and pixel) above its u, and a stable radix sort on the
// cell brings each pixel's events together in time order. The cost follows the events alone, not
// the sensor's size.
#include "service/grids/groups.h"

#include <string.h>

enum { MAX_DIGIT_BITS = 11, MIN_DIGIT_BITS = 4 };

static inline uint32_t cell_of(uint64_t key) {
    return (uint32_t)(key >> 32);
}

static int bit_width(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

// Returns how many events the polarity keeps.
static size_t make_keys(uint64_t *keys, const Event *events, const Window *window,
                        const Grouping *grouping) {
    int64_t t_start_us = window->t_start_us, span_us = window->t_end_us - t_start_us;
    double per_us = span_us > 0 ? 1 / (double)span_us : 0, at_start = span_us > 0 ? 0 : 1;
    uint32_t width = grouping->width;
    uint32_t on_offset = grouping->polarity == POLARITY_SPLIT ? width * grouping->height : 0;
    uint32_t unwanted = grouping->polarity == POLARITY_ON    ? 0
                        : grouping->polarity == POLARITY_OFF ? 1
                                                             : 2;
    size_t kept = 0;
    for (size_t i = 0, count = window->events; i < count; i++) {
        Event event = events[i];
        float u = (float)((double)(event.t_us - t_start_us) * per_us + at_start);
        uint32_t u_bits;
        memcpy(&u_bits, &u, sizeof u_bits);
        keys[kept] = (uint64_t)(event.on * on_offset + event.y * width + event.x) << 32 | u_bits;
        kept += event.on != unwanted;
    }
    return kept;
}

// Returns whichever of `keys` and `spare` ends up sorted.
static uint64_t *sort_by_cell(uint64_t *keys, uint64_t *spare, size_t count, int cell_bits) {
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

static void add_plane(Groups *groups, const uint64_t *keys, size_t count, uint32_t first_cell) {
    uint32_t *pixels = groups->pixels.items, *starts = groups->starts.items, previous = UINT32_MAX;
    float *u = groups->u.items;
    size_t sequence = groups->pixels.count, event = groups->u.count;
    for (size_t i = 0; i < count; i++, event++) {
        uint32_t cell = cell_of(keys[i]), u_bits = (uint32_t)keys[i];
        memcpy(&u[event], &u_bits, sizeof u_bits);
        // Written for every event and kept only for a pixel's first, which spares a branch.
        pixels[sequence] = cell - first_cell;
        starts[sequence] = (uint32_t)event;
        sequence += cell != previous;
        previous = cell;
    }
    starts[sequence] = (uint32_t)event;
    groups->pixels.count = sequence;
    groups->u.count = event;
    groups->plane_ends.items[groups->plane_ends.count++] = (uint32_t)sequence;
}

bool groups_add(Groups *groups, Window *window, ClipSet *set, const Grouping *grouping,
                Error *err) {
    size_t planes = grouping_planes(grouping), count = window->events;
    uint32_t plane_cells = grouping->width * grouping->height;
    size_t most_sequences = groups->pixels.count + MIN(count, planes * plane_cells) + 1;
    TRY(RESERVE(groups->events, count + 1, err) && RESERVE(groups->keys, 2 * count + 1, err) &&
        RESERVE(groups->plane_ends, groups->plane_ends.count + planes, err) &&
        RESERVE(groups->pixels, most_sequences, err) &&
        RESERVE(groups->starts, most_sequences, err) &&
        RESERVE(groups->u, groups->u.count + count + 1, err));
    TRY(window_read(groups->events.items, window, set, err));
    count = make_keys(groups->keys.items, groups->events.items, window, grouping);
    const uint64_t *keys = sort_by_cell(groups->keys.items, groups->keys.items + count, count,
                                        bit_width(planes * plane_cells - 1));
    size_t first_plane = count_below(keys, count, plane_cells);
    add_plane(groups, keys, first_plane, 0);
    if (planes == 2)
        add_plane(groups, keys + first_plane, count - first_plane, plane_cells);
    return true;
}

void groups_clear(Groups *groups) {
    groups->plane_ends.count = groups->pixels.count = groups->u.count = 0;
}

void groups_release(Groups *groups) {
    free(groups->plane_ends.items);
    free(groups->pixels.items);
    free(groups->starts.items);
    free(groups->u.items);
    free(groups->events.items);
    free(groups->keys.items);
}
