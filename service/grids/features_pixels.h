// The features that describe an active pixel over a whole window: its counts, and the direction of
// the edge that it lies on.
#pragma once

#include "service/grids/groups.h"

// Two counts, OFF first, then four directions, in the order of their Features.
enum { PIXEL_OFF_COUNT, PIXEL_ON_COUNT, PIXEL_EDGES, PIXEL_VALUES = PIXEL_EDGES + 4 };

typedef struct {
    uint32_t cell;      // in the surface
    uint32_t events[2]; // OFF, ON
    float values[PIXEL_VALUES];
} Pixel;

typedef struct {
    size_t count;
    Pixel *items;
    uint32_t *of_event; // [slice->count]: indices into `items`
} Pixels;

// `pixels` starts zeroed.
bool pixels_describe(Pixels *pixels, const Slice *slice, Surface *surface, Error *err);

static inline void auto_pixels(Pixels *pixels) {
    free(pixels->items);
    free(pixels->of_event);
}
