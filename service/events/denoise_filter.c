// Evidence decays alike at every pixel. So in place of decaying the old, each new event is given a
// gain of exp(t / tau), and the threshold grows with it: a pixel holds one sum, and a row of the
// neighbourhood is a vector load. Time is counted from just before an epoch, which moves on before
// the gain can overflow.
#include "service/events/denoise_filter.h"

#include <math.h>
#include <string.h>

enum {
    MARGIN = MAX_DENOISE_RADIUS + 1, // empty pixels around the sensor, so that no load is clipped
    GAIN_STEPS = 1 << 11,            // in each of the two tables, whose product is a gain
    EPOCH_TAUS = 64,                 // e^64 leaves a float room for 10^10 events
    MEMORY_TAUS = 16,                // e^-16 is a float's rounding error
    MEMORY_PERIODS = 64,
    PLANES = 4,
    CACHED_PIXELS = 1 << 16,
    PREFETCH_EVENTS = 16,
    QUIET_EVENTS = 2, // added to the neighbours' count, so that a few events alone are not hot
};
static constexpr double FORGOTTEN = 1e-12; // evidence, in events
static constexpr uint32_t HOT_FLAG = 1U << 31;

typedef float Lanes __attribute__((vector_size(16), aligned(4), may_alias));
typedef ARRAY(uint32_t) Pixels;

struct Filter {
    DenoiseSpec spec;
    float fine_gain[GAIN_STEPS], coarse_gain[GAIN_STEPS];
    float weights[2 * MAX_DENOISE_RADIUS + 1]
                 [8]; // of each row's first four pixels, then its last four
    int64_t epoch_start_us, epoch_us;
    // Planes with a margin. `active` lists the pixels where `blind_until_us` is not zero, and only
    // those have evidence.
    size_t stride, pixels, capacity;
    void *memory;             // owns the planes
    uint32_t *blind_until_us; // the end of the refractory period, plus HOT_FLAG during a block
    uint32_t *tally;          // events in the block; zero once they are judged
    float *evidence;          // [2, pixels]: OFF, then ON
    Pixels active, busy;
};

int64_t denoise_memory_us(const DenoiseSpec *spec) {
    return (spec->threshold > 0 ? MEMORY_TAUS * spec->tau_us : 0) +
           MEMORY_PERIODS * spec->refractory_us;
}

Filter *filter_create(const DenoiseSpec *spec, Error *err) {
    Filter *filter = NEW(Filter, err);
    TRY(filter);
    filter->spec = *spec;
    filter->epoch_us = MIN(EPOCH_TAUS * spec->tau_us, (int64_t)GAIN_STEPS * GAIN_STEPS);
    for (int64_t i = 0; i < GAIN_STEPS; i++) {
        double taus = (double)i / (double)spec->tau_us;
        filter->fine_gain[i] = (float)exp(fmin(taus, EPOCH_TAUS));
        filter->coarse_gain[i] = (float)exp(fmin(taus * GAIN_STEPS, EPOCH_TAUS));
    }
    int radius = (int)spec->radius;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius, column = 0; dx <= radius; dx++, column++)
            filter->weights[dy + radius][column < 4 ? column : dx - radius + 7] =
                dx || dy ? (float)(1 / hypot(dx, dy)) : 0;
    return filter;
}

void filter_free(Filter *filter) {
    if (!filter)
        return;
    free(filter->memory);
    free(filter->active.items);
    free(filter->busy.items);
    free(filter);
}

bool filter_start(Filter *filter, uint32_t width, uint32_t height, int64_t t_first_us, Error *err) {
    for (size_t i = 0; i < filter->active.count; i++) {
        uint32_t pixel = filter->active.items[i];
        filter->evidence[pixel] = filter->evidence[filter->pixels + pixel] = 0;
        filter->blind_until_us[pixel] = 0;
    }
    filter->active.count = 0;
    filter->epoch_start_us = t_first_us - 1;
    filter->stride = width + 2 * MARGIN;
    filter->pixels = filter->stride * (height + 2 * MARGIN);
    if (PLANES * filter->pixels > filter->capacity) {
        free(filter->memory);
        filter->capacity = 0;
        TRY(filter->memory = allocate(PLANES * filter->pixels, sizeof(uint32_t), err));
        filter->capacity = PLANES * filter->pixels;
        prefer_huge_pages(filter->memory, filter->capacity * sizeof(uint32_t));
    }
    filter->blind_until_us = filter->memory;
    filter->tally = filter->blind_until_us + filter->pixels;
    filter->evidence = (float *)(filter->tally + filter->pixels);
    return true;
}

static inline size_t pixel_of(const Event *event, size_t stride) {
    return event->y * stride + event->x + MARGIN * (stride + 1);
}

// The second, so that two hot pixels side by side do not excuse each other.
static uint64_t second_busiest_neighbour(const uint32_t *tally, ptrdiff_t stride) {
    uint32_t first = 0, second = 0;
    for (ptrdiff_t dy = -1; dy <= 1; dy++)
        for (ptrdiff_t dx = -1; dx <= 1; dx++) {
            uint32_t events = dx || dy ? tally[dy * stride + dx] : 0;
            second = MAX(second, MIN(first, events));
            first = MAX(first, events);
        }
    return second;
}

// Leaves the hot pixels in `busy`.
static void find_hot_pixels(Filter *filter, const Event *events, size_t count) {
    uint32_t *tally = filter->tally, *busy = filter->busy.items;
    uint64_t ratio = (uint64_t)filter->spec.hot_pixel_ratio;
    size_t stride = filter->stride, candidates = 0, hot = 0;
    for (size_t i = 0; i < count; i++) {
        if (filter->pixels > CACHED_PIXELS && i + WORD_EVENTS < count)
            __builtin_prefetch(tally + pixel_of(&events[i + WORD_EVENTS], stride));
        size_t pixel = pixel_of(&events[i], stride);
        if (__builtin_expect(++tally[pixel] == ratio * QUIET_EVENTS, 0))
            busy[candidates++] = (uint32_t)pixel;
    }
    for (size_t i = 0; i < candidates; i++) {
        const uint32_t *own = tally + busy[i];
        if (*own >= ratio * (second_busiest_neighbour(own, (ptrdiff_t)stride) + QUIET_EVENTS))
            busy[hot++] = busy[i];
    }
    filter->busy.count = hot;
    if (filter->pixels <= 16 * count)
        memset(tally, 0, filter->pixels * sizeof *tally);
    else
        for (size_t i = 0; i < count; i++)
            tally[pixel_of(&events[i], stride)] = 0;
}

static void toggle_hot_pixels(Filter *filter) {
    for (size_t i = 0; i < filter->busy.count; i++)
        filter->blind_until_us[filter->busy.items[i]] ^= HOT_FLAG;
}

// Without a branch, which would be a toss-up.
static float decayed(float evidence, double decay) {
    return (float)(evidence * decay * (evidence * decay > FORGOTTEN));
}

static void begin_epoch(Filter *filter, int64_t t_us) {
    int64_t passed_us = t_us - filter->epoch_start_us;
    double decay = exp(-(double)passed_us / (double)filter->spec.tau_us);
    size_t left = 0;
    toggle_hot_pixels(filter);
    for (size_t i = 0; i < filter->active.count; i++) {
        uint32_t pixel = filter->active.items[i];
        int64_t blind_until_us = filter->blind_until_us[pixel] - passed_us;
        float *off = filter->evidence + pixel, *on = off + filter->pixels;
        *off = decayed(*off, decay);
        *on = decayed(*on, decay);
        bool stays = (blind_until_us > 0) | (*off + *on > 0);
        filter->blind_until_us[pixel] = stays * (uint32_t)MAX(blind_until_us, 1);
        filter->active.items[left] = pixel;
        left += stays;
    }
    toggle_hot_pixels(filter);
    filter->active.count = left;
    filter->epoch_start_us = t_us;
}

INLINE float evidence_around(const Filter *filter, const float *own, size_t stride, int radius) {
    const float *row = own - (size_t)radius * (stride + 1);
    Lanes left = {}, right = {};
#pragma GCC unroll 7
    for (int i = 0; i <= 2 * radius; i++, row += stride) {
        left += *(const Lanes *)row * *(const Lanes *)filter->weights[i];
        if (radius > 1)
            right += *(const Lanes *)(row + 2 * (size_t)radius - 3) *
                     *(const Lanes *)(filter->weights[i] + 4);
    }
    left += right;
    left += __builtin_shufflevector(left, left, 2, 3, 0, 1);
    return left[0] + left[1];
}

// A large sensor's planes are in no near cache, and a row may lie across two lines.
INLINE void prefetch(const Filter *filter, const Event *event, size_t stride, int radius) {
    size_t pixel = pixel_of(event, stride);
    __builtin_prefetch(filter->blind_until_us + pixel);
    const float *row =
        filter->evidence + event->on * filter->pixels + pixel - (size_t)radius * (stride + 1);
#pragma GCC unroll 7
    for (int i = 0; i <= 2 * radius; i++, row += stride) {
        __builtin_prefetch(row);
        __builtin_prefetch(row + 2 * (size_t)radius);
    }
}

// Returns a bit for each of the first WORD_EVENTS of `count` events, set if it is kept. A radius of
// 0 does not weigh the evidence.
INLINE uint64_t sift(Filter *filter, DenoiseCounts *counts, const Event *events, size_t count,
                     int radius) {
    const size_t stride = filter->stride, pixels = filter->pixels, run = MIN(count, WORD_EVENTS);
    const bool looks_ahead = pixels > CACHED_PIXELS && count >= WORD_EVENTS + PREFETCH_EVENTS;
    const uint32_t period_us = (uint32_t)filter->spec.refractory_us;
    const float threshold = (float)filter->spec.threshold;
    float *evidence = filter->evidence;
    uint32_t *blind_until_us = filter->blind_until_us;
    uint64_t kept = 0;
    for (size_t i = 0; i < run; i++) {
        if (looks_ahead)
            prefetch(filter, &events[i + PREFETCH_EVENTS], stride, radius);
        if (__builtin_expect(events[i].t_us - filter->epoch_start_us >= filter->epoch_us, 0))
            begin_epoch(filter, events[i].t_us - 1);
        uint32_t t_us = (uint32_t)(events[i].t_us - filter->epoch_start_us);
        size_t pixel = pixel_of(&events[i], stride);
        uint32_t blind_us = blind_until_us[pixel];
        if (__builtin_expect(t_us < blind_us, 0)) {
            ++*(blind_us & HOT_FLAG ? &counts->hot_pixel : &counts->refractory);
            continue;
        }
        // Written for every event and kept only for a pixel's first, which spares a branch.
        filter->active.items[filter->active.count] = (uint32_t)pixel;
        filter->active.count += blind_us == 0;
        blind_until_us[pixel] = t_us + period_us;
        float *own = evidence + events[i].on * pixels + pixel;
        float gain = filter->coarse_gain[t_us / GAIN_STEPS] * filter->fine_gain[t_us % GAIN_STEPS];
        bool supported =
            radius == 0 || evidence_around(filter, own, stride, radius) >= threshold * gain;
        kept |= (uint64_t)supported << i;
        *own += gain;
    }
    return kept;
}

// Each radius gets its own unrolled loop.
static uint64_t sift_word(Filter *filter, DenoiseCounts *counts, const Event *events, size_t count,
                          int64_t radius) {
    switch (radius) {
    case 0:
        return sift(filter, counts, events, count, 0);
    case 1:
        return sift(filter, counts, events, count, 1);
    case 2:
        return sift(filter, counts, events, count, 2);
    default:
        return sift(filter, counts, events, count, MAX_DENOISE_RADIUS);
    }
}

bool filter_block(Filter *filter, SelectionWord *kept, DenoiseCounts *counts, const Event *events,
                  size_t count, Error *err) {
    TRY(RESERVE(filter->active, filter->active.count + count + 1, err) &&
        RESERVE(filter->busy, count, err));
    if (filter->spec.hot_pixel_ratio > 0)
        find_hot_pixels(filter, events, count);
    int64_t radius = kept && filter->spec.threshold > 0 ? filter->spec.radius : 0;
    DenoiseCounts found = {.events = count};
    uint64_t kept_events = 0;
    toggle_hot_pixels(filter);
    for (size_t first = 0; first < count; first += WORD_EVENTS) {
        uint64_t bits = sift_word(filter, &found, events + first, count - first, radius);
        kept_events += (uint64_t)__builtin_popcountll(bits);
        if (kept)
            kept[first / WORD_EVENTS].bits = bits;
    }
    toggle_hot_pixels(filter);
    found.background = count - kept_events - found.hot_pixel - found.refractory;
    *counts = kept ? found : (DenoiseCounts){};
    return true;
}
