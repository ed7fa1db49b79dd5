// The edge is the structure tensor of the window's signed count image, taken over active pixels
// alone, so that the cost follows the events. The surface maps a cell to its pixel's number,
// from 1. Number 0 stands for every empty cell and holds zeros, which spares the neighbourhoods a
// branch.
#include "service/grids/features_pixels.h"

#include <math.h>

enum { REACH = 2, SIDE = 2 * REACH + 1, SATURATING_EVENTS = 20 };

// A Gaussian of one pixel that sums to 1, and its derivative, which gives 1 across a step of 1.
static const float SMOOTH[SIDE] = {0.05448868F, 0.24420134F, 0.40261995F, 0.24420134F, 0.05448868F};
static const float DERIVE[SIDE] = {-0.30856155F, -0.69143845F, 0, 0.69143845F, 0.30856155F};
// Added to a neighbourhood's energy, so that faint ones have no direction.
static constexpr float FAINT_ENERGY = 0.25F;

typedef float Tensor __attribute__((vector_size(16))); // xx - yy, 2 xy, xx + yy, 0

typedef struct {
    uint32_t *numbers; // with a border, so that a neighbourhood needs no clipping
    size_t row;
} Map;

static const uint32_t *corner(Map map, const Pixel *pixel) {
    return map.numbers + pixel->cell - REACH * map.row - REACH;
}

static void count_events(Pixels *pixels, Map map, const Slice *slice) {
    pixels->count = 1;
    for (size_t i = 0; i < slice->count; i++) {
        Event event = slice->events[i];
        uint32_t cell = (uint32_t)((event.y + REACH) * map.row + event.x + REACH);
        uint32_t number = map.numbers[cell] ? map.numbers[cell] : (uint32_t)pixels->count;
        pixels->count += number == pixels->count;
        map.numbers[cell] = pixels->of_event[i] = number;
        pixels->items[number].cell = cell;
        pixels->items[number].events[event.on]++;
    }
}

static void find_contrasts(float *contrasts, const Pixels *pixels) {
    float squashed[SATURATING_EVENTS + 1];
    for (int n = 0; n <= SATURATING_EVENTS; n++)
        squashed[n] = tanhf((float)n / 2);
    for (size_t p = 1; p < pixels->count; p++) {
        const uint32_t *events = pixels->items[p].events;
        contrasts[p] = squashed[MIN(events[1], SATURATING_EVENTS)] -
                       squashed[MIN(events[0], SATURATING_EVENTS)];
    }
}

static Tensor own_tensor(const uint32_t *numbers, size_t row, const float *contrasts) {
    float gx = 0, gy = 0;
#pragma GCC unroll 5
    for (int y = 0; y < SIDE; y++, numbers += row) {
        float a = contrasts[numbers[0]], b = contrasts[numbers[1]], c = contrasts[numbers[2]];
        float d = contrasts[numbers[3]], e = contrasts[numbers[4]];
        gx += SMOOTH[y] * (DERIVE[4] * (e - a) + DERIVE[3] * (d - b));
        gy += DERIVE[y] * (SMOOTH[4] * (e + a) + SMOOTH[3] * (d + b) + SMOOTH[2] * c);
    }
    return (Tensor){gx * gx - gy * gy, 2 * gx * gy, gx * gx + gy * gy};
}

static void find_edge(Pixel *pixel, const uint32_t *numbers, size_t row, const Tensor *tensors) {
    Tensor sum = {0, 0, FAINT_ENERGY};
    for (int y = 0; y < SIDE; y++, numbers += row)
        sum += tensors[numbers[0]] + tensors[numbers[1]] + tensors[numbers[2]] +
               tensors[numbers[3]] + tensors[numbers[4]];
    for (int axis = 0; axis < 2; axis++) {
        float share = sum[axis] / sum[2];
        pixel->edges[axis] = (fabsf(share) + share) / 2;
        pixel->edges[axis + 2] = (fabsf(share) - share) / 2;
    }
}

bool pixels_describe(Pixels *pixels, const Slice *slice, Surface *surface, Error *err) {
    Map map = {.row = slice->grouping->width + 2 * REACH};
    size_t cells = map.row * (slice->grouping->height + 2 * REACH);
    size_t most = MIN(slice->count, cells) + 1;
    AUTO(free) float *contrasts = allocate(most, sizeof *contrasts, err);
    AUTO(free) Tensor *tensors = allocate(most, sizeof *tensors, err);
    TRY(contrasts && tensors && (pixels->items = allocate(most, sizeof(Pixel), err)));
    TRY(pixels->of_event = allocate(slice->count, sizeof(uint32_t), err));
    TRY(map.numbers = surface_reserve(surface, cells * sizeof *map.numbers, err));
    count_events(pixels, map, slice);
    find_contrasts(contrasts, pixels);
    Pixel *items = pixels->items;
    for (size_t p = 1; p < pixels->count; p++)
        tensors[p] = own_tensor(corner(map, &items[p]), map.row, contrasts);
    for (size_t p = 1; p < pixels->count; p++)
        find_edge(&items[p], corner(map, &items[p]), map.row, tensors);
    for (size_t p = 1; p < pixels->count; p++)
        map.numbers[items[p].cell] = 0;
    return true;
}

bool pixels_add_bins(Pixels *pixels, const Slice *slice, Error *err) {
    TRY(pixels->bins = allocate(pixels->count, PIXEL_BINS * sizeof(float), err));
    Timing timing = slice_timing(slice);
    for (size_t i = 0; i < slice->count; i++) {
        Event event = slice->events[i];
        float *bins = pixels->bins + (2 * (size_t)pixels->of_event[i] + event.on) * TIME_BINS;
        float place = timing_u(timing, event.t_us) * (TIME_BINS - 1);
        for (int bin = 0; bin < TIME_BINS; bin++)
            bins[bin] += MAX(1 - fabsf(place - (float)bin), 0);
    }
    for (size_t i = 0; i < pixels->count * PIXEL_BINS; i++)
        pixels->bins[i] = tanhf(pixels->bins[i] / 2);
    return true;
}
