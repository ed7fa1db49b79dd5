// Evidence decays alike at every pixel. So in place of decaying the old, each new event is given a
// gain of exp(t / tau), and the threshold grows with it: a pixel holds one sum, and a row of the
// neighbourhood is a vector load. Time is counted from just before an epoch, which moves on before
// the gain can overflow.
#include "service/events/denoise_filter.h"

#include <math.h>
#include <string.h>

enum {
    MARGIN = MAX_DENOISE_RADIUS + 1, // empty pixels around the sensor, so that no load is clipped
    GAIN_STEPS = 1 << 10,            // in each of the two tables, whose product is a gain
    EPOCH_TAUS = 40,                 // e^40 leaves a float room for 10^21 events
    MEMORY_TAUS = 16,                // e^-16 is a float's rounding error
    MEMORY_PERIODS = 64,
    QUIET_EVENTS = 2, // added to the neighbours' count, so that a few events alone are not hot
};
static const double FORGOTTEN = 1e-12; // evidence, in events
static const uint32_t HOT = UINT32_MAX;

typedef float Lanes __attribute__((vector_size(16), aligned(4), may_alias));
typedef ARRAY(uint32_t) Pixels;

struct Filter {
    DenoiseSpec spec;
    float fine_gain[GAIN_STEPS], coarse_gain[GAIN_STEPS];
    float weights[2 * MAX_DENOISE_RADIUS + 1][8]; // from the neighbourhood's top left
    int64_t epoch_start_us, epoch_us;
    // Planes with a margin. `active` lists the pixels where `blind_until_us` is not zero, and only
    // those have evidence.
    size_t stride, pixels, capacity;
    float *evidence;          // [2, pixels]: OFF, then ON
    uint32_t *blind_until_us; // the end of the refractory period
    uint32_t *tally;          // events in the block, or HOT; zero between blocks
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
        for (int dx = -radius; dx <= radius; dx++)
            filter->weights[dy + radius][dx + radius] = dx || dy ? (float)(1 / hypot(dx, dy)) : 0;
    return filter;
}

static void free_planes(Filter *filter) {
    free(TAKE(filter->evidence));
    free(TAKE(filter->blind_until_us));
    free(TAKE(filter->tally));
    filter->capacity = 0;
}

void filter_free(Filter *filter) {
    if (!filter)
        return;
    free_planes(filter);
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
    if (filter->pixels <= filter->capacity)
        return true;
    free_planes(filter);
    TRY((filter->evidence = allocate(2 * filter->pixels, sizeof(float), err)) &&
        (filter->blind_until_us = allocate(filter->pixels, sizeof(uint32_t), err)) &&
        (filter->tally = allocate(filter->pixels, sizeof(uint32_t), err)));
    filter->capacity = filter->pixels;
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

// Leaves the hot pixels in `busy`, and marks them in `tally`.
static void find_hot_pixels(Filter *filter, const Event *events, size_t count) {
    uint32_t *tally = filter->tally, *busy = filter->busy.items;
    uint64_t ratio = (uint64_t)filter->spec.hot_pixel_ratio;
    size_t stride = filter->stride, candidates = 0, hot = 0;
    for (size_t i = 0; i < count; i++) {
        size_t pixel = pixel_of(&events[i], stride);
        if (__builtin_expect(++tally[pixel] == ratio * QUIET_EVENTS, 0))
            busy[candidates++] = (uint32_t)pixel;
    }
    for (size_t i = 0; i < candidates; i++) {
        const uint32_t *own = tally + busy[i];
        if (*own >= ratio * (second_busiest_neighbour(own, (ptrdiff_t)stride) + QUIET_EVENTS))
            busy[hot++] = busy[i];
    }
    for (size_t i = 0; i < hot; i++)
        tally[busy[i]] = HOT;
    filter->busy.count = hot;
}

static void clear_tally(Filter *filter, const Event *events, size_t count) {
    if (filter->pixels <= 8 * count)
        memset(filter->tally, 0, filter->pixels * sizeof(uint32_t));
    else
        for (size_t i = 0; i < count; i++)
            filter->tally[pixel_of(&events[i], filter->stride)] = 0;
}

// A bit for each of up to WORD_EVENTS events.
static uint64_t not_hot(const Filter *filter, const Event *events, size_t count) {
    if (filter->busy.count == 0)
        return UINT64_MAX >> (WORD_EVENTS - count);
    uint64_t bits = 0;
    while (count-- > 0)
        bits = 2 * bits + (filter->tally[pixel_of(&events[count], filter->stride)] != HOT);
    return bits;
}

static void begin_epoch(Filter *filter, int64_t t_us) {
    int64_t passed_us = t_us - filter->epoch_start_us;
    double decay = exp(-(double)passed_us / (double)filter->spec.tau_us);
    size_t left = 0;
    for (size_t i = 0; i < filter->active.count; i++) {
        uint32_t pixel = filter->active.items[i];
        int64_t blind_until_us = filter->blind_until_us[pixel] - passed_us;
        bool stays = blind_until_us > 0;
        for (size_t cell = pixel; cell < 2 * filter->pixels; cell += filter->pixels) {
            double evidence = filter->evidence[cell] * decay;
            filter->evidence[cell] = evidence > FORGOTTEN ? (float)evidence : 0;
            stays |= evidence > FORGOTTEN;
        }
        filter->blind_until_us[pixel] = stays ? (uint32_t)MAX(blind_until_us, 1) : 0;
        filter->active.items[left] = pixel;
        left += stays;
    }
    filter->active.count = left;
    filter->epoch_start_us = t_us;
}

#define INLINE static inline __attribute__((always_inline))

INLINE float evidence_around(const Filter *filter, const float *own, size_t stride, int radius) {
    const float *row = own - (size_t)radius * (stride + 1);
    Lanes left = {0}, right = {0};
#pragma GCC unroll 7
    for (int i = 0; i <= 2 * radius; i++, row += stride) {
        left += *(const Lanes *)row * *(const Lanes *)filter->weights[i];
        if (radius > 1)
            right += *(const Lanes *)(row + 4) * *(const Lanes *)(filter->weights[i] + 4);
    }
    left += right;
    left += __builtin_shufflevector(left, left, 2, 3, 0, 1);
    return left[0] + left[1];
}

// Which of a word's events got past each filter.
typedef struct {
    uint64_t refractory, background;
} Passed;

// Takes the events in `bits`. A radius of 0 does not weigh the evidence.
INLINE Passed sift(Filter *filter, const Event *events, uint64_t bits, int radius) {
    const size_t stride = filter->stride, pixels = filter->pixels;
    const uint32_t period_us = (uint32_t)filter->spec.refractory_us;
    const float threshold = (float)filter->spec.threshold;
    float *evidence = filter->evidence;
    uint32_t *blind_until_us = filter->blind_until_us;
    Passed passed = {bits, 0};
    for (; bits; bits &= bits - 1) {
        int i = __builtin_ctzll(bits);
        if (__builtin_expect(events[i].t_us - filter->epoch_start_us >= filter->epoch_us, 0))
            begin_epoch(filter, events[i].t_us - 1);
        uint32_t t_us = (uint32_t)(events[i].t_us - filter->epoch_start_us);
        size_t pixel = pixel_of(&events[i], stride);
        if (t_us < blind_until_us[pixel]) {
            passed.refractory ^= 1ULL << i;
            continue;
        }
        // Written for every event and kept only for a pixel's first, which spares a branch.
        filter->active.items[filter->active.count] = (uint32_t)pixel;
        filter->active.count += blind_until_us[pixel] == 0;
        blind_until_us[pixel] = t_us + period_us;
        float *own = evidence + events[i].on * pixels + pixel;
        float gain = filter->coarse_gain[t_us / GAIN_STEPS] * filter->fine_gain[t_us % GAIN_STEPS];
        bool supported =
            radius == 0 || evidence_around(filter, own, stride, radius) >= threshold * gain;
        passed.background |= (uint64_t)supported << i;
        *own += gain;
    }
    return passed;
}

// Each radius gets its own unrolled loop.
static Passed sift_word(Filter *filter, const Event *events, uint64_t bits, int64_t radius) {
    switch (radius) {
    case 0:
        return sift(filter, events, bits, 0);
    case 1:
        return sift(filter, events, bits, 1);
    case 2:
        return sift(filter, events, bits, 2);
    default:
        return sift(filter, events, bits, MAX_DENOISE_RADIUS);
    }
}

bool filter_block(Filter *filter, SelectionWord *kept, DenoiseCounts *counts, const Event *events,
                  size_t count, Error *err) {
    TRY(RESERVE(filter->active, filter->active.count + count + 1, err) &&
        RESERVE(filter->busy, count, err));
    if (filter->spec.hot_pixel_ratio > 0)
        find_hot_pixels(filter, events, count);
    int64_t radius = kept && filter->spec.threshold > 0 ? filter->spec.radius : 0;
    for (size_t first = 0; first < count; first += WORD_EVENTS) {
        size_t run = MIN(count - first, WORD_EVENTS);
        uint64_t bits = not_hot(filter, events + first, run);
        Passed passed = sift_word(filter, events + first, bits, radius);
        if (!kept)
            continue;
        kept[first / WORD_EVENTS].bits = passed.background;
        counts->events += run;
        counts->hot_pixel += run - (uint64_t)__builtin_popcountll(bits);
        counts->refractory += (uint64_t)__builtin_popcountll(bits ^ passed.refractory);
        counts->background += (uint64_t)__builtin_popcountll(passed.refractory ^ passed.background);
    }
    if (filter->spec.hot_pixel_ratio > 0)
        clear_tally(filter, events, count);
    return true;
}
