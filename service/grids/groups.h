// Windows' events grouped by pixel: the sequences that training and every representation work on.
#pragma once

#include "service/events/windows.h"
#include "service/lstm/model.h"

typedef enum { POLARITY_MERGE, POLARITY_SPLIT, POLARITY_ON, POLARITY_OFF } Polarity;

// How a window's events map to sequences. Each plane has its own: OFF then ON when they are split.
typedef struct {
    uint32_t width, height; // after downscaling
    uint32_t downscale;
    Polarity polarity;
} Grouping;

static inline uint32_t downscaled(uint32_t side, int64_t factor) {
    return (uint32_t)((side + factor - 1) / factor);
}

static inline size_t polarity_planes(Polarity polarity) {
    return polarity == POLARITY_SPLIT ? 2 : 1;
}

// One window's events in time order, downscaled, and of the polarity that is kept.
typedef struct {
    const Event *events;
    size_t count;
    int64_t t_start_us, t_end_us;
    const Grouping *grouping;
} Slice;

// What u is made of: u = (t - t_start_us) * per_us + at_start.
typedef struct {
    int64_t t_start_us;
    double per_us, at_start;
} Timing;

INLINE Timing slice_timing(const Slice *slice) {
    int64_t span_us = slice->t_end_us - slice->t_start_us;
    return (Timing){slice->t_start_us, span_us > 0 ? 1 / (double)span_us : 0, span_us > 0 ? 0 : 1};
}

// The time within the window, from 0 to 1.
INLINE float timing_u(Timing timing, int64_t t_us) {
    return (float)((double)(t_us - timing.t_start_us) * timing.per_us + timing.at_start);
}

// One thread's state for each pixel of the sensor. It is all zero between windows, so whoever
// writes to it clears what they wrote.
typedef struct {
    void *memory;
    size_t bytes;
} Surface;

// The surface, with at least that many bytes.
void *surface_reserve(Surface *surface, size_t bytes, Error *err);

// The numbers that each event brings into its sequence.
typedef struct {
    size_t count; // at least one
    // rows: [slice->count, count]. Never called on an empty slice.
    bool (*compute)(float *rows, const Slice *slice, const void *context, Surface *surface,
                    Error *err);
    const void *context;
} Features;

// u alone.
extern const Features time_features;

// Sequences come by window, then plane, then pixel. A zeroed Groups is an empty one.
typedef struct {
    ARRAY(uint32_t) plane_ends; // [windows * planes]: the sequences up to and with that plane
    ARRAY(uint32_t) pixels;     // [sequences]: y * width + x
    ARRAY(uint32_t) starts;     // [sequences + 1]: counts events
    ARRAY(float) features;      // [events, features]
    size_t event_count;
    // Room for one window.
    ARRAY(Event) events;
    ARRAY(float) rows;
    ARRAY(uint64_t) keys;
    Surface surface;
} Groups;

// Reads the window and adds its sequences.
bool groups_add(Groups *groups, Window *window, ClipSet *set, const Grouping *grouping,
                const Features *features, Error *err);
// Empties it, and keeps its memory.
void groups_clear(Groups *groups);
void groups_release(Groups *groups);

static inline Sequences groups_sequences(const Groups *groups) {
    return (Sequences){groups->pixels.count, groups->starts.items, groups->features.items, nullptr};
}
