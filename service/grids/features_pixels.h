// The features that describe an active pixel over a whole window: when it fired, and the direction
// of the edge that it lies on.
#pragma once

#include "service/grids/groups.h"

// Both come in the order of their Features.
enum { TIME_BINS = 3, PIXEL_BINS = 2 * TIME_BINS, PIXEL_EDGES = 4 };

typedef struct {
    uint32_t cell;      // in the surface
    uint32_t events[2]; // OFF, ON
    float edges[PIXEL_EDGES];
} Pixel;

typedef struct {
    size_t count;
    Pixel *items;
    uint32_t *of_event; // [slice->count]: indices into `items`
    float *bins;        // [count, PIXEL_BINS]
} Pixels;

// Finds the active pixels and their edges. `pixels` starts zeroed.
bool pixels_describe(Pixels *pixels, const Slice *slice, Surface *surface, Error *err);
bool pixels_add_bins(Pixels *pixels, const Slice *slice, Error *err);

static inline void auto_pixels(Pixels *pixels) {
    free(pixels->items);
    free(pixels->of_event);
    free(pixels->bins);
}
