// The noise filters, on one stream of events. docs/denoise.md defines them. An event meets the
// hot-pixel filter, then the refractory filter, then the background-activity filter.
#pragma once

#include "service/events/selection.h"

enum { MAX_DENOISE_RADIUS = 3, MAX_DENOISE_US = 1000000 };

// A threshold, ratio or period of 0 turns its filter off.
typedef struct {
    bool on;
    double threshold;
    int64_t tau_us, radius, hot_pixel_ratio, refractory_us;
} DenoiseSpec;

// How many events were looked at, and how many each filter removed.
typedef struct {
    uint64_t events, hot_pixel, refractory, background;
} DenoiseCounts;

static inline void denoise_counts_add(DenoiseCounts *total, const DenoiseCounts *more) {
    total->events += more->events;
    total->hot_pixel += more->hot_pixel;
    total->refractory += more->refractory;
    total->background += more->background;
}

// How far back a filter must start, to be as if it had seen all that came before.
int64_t denoise_memory_us(const DenoiseSpec *spec);

typedef struct Filter Filter;

Filter *filter_create(const DenoiseSpec *spec, Error *err);
void filter_free(Filter *filter);
DEFINE_AUTO(Filter, filter_free)

// Forgets all events, at a cost that follows their number and not the sensor's size.
bool filter_start(Filter *filter, uint32_t width, uint32_t height, int64_t t_first_us, Error *err);
// Takes the next block of events, within which pixels are judged hot. Sets the bits of those that
// it keeps, and counts. Without `kept` it only remembers the events.
bool filter_block(Filter *filter, SelectionWord *kept, DenoiseCounts *counts, const Event *events,
                  size_t count, Error *err);
