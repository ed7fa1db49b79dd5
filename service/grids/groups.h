// Windows' events grouped by pixel: the sequences that training and every representation work on.
#pragma once

#include "service/events/windows.h"
#include "service/lstm/model.h"

typedef enum { POLARITY_MERGE, POLARITY_SPLIT, POLARITY_ON, POLARITY_OFF } Polarity;

// How a window's events map to sequences. Each plane has its own: OFF then ON when they are split.
typedef struct {
    uint32_t width, height;
    Polarity polarity;
} Grouping;

static inline size_t grouping_planes(const Grouping *grouping) {
    return grouping->polarity == POLARITY_SPLIT ? 2 : 1;
}

// Sequences come by window, then plane, then pixel. A zeroed Groups is an empty one.
typedef struct {
    ARRAY(uint32_t) plane_ends; // [windows * planes]: the sequences up to and with that plane
    ARRAY(uint32_t) pixels;     // [sequences]: y * width + x
    ARRAY(uint32_t) starts;     // [sequences + 1]: into `u`
    ARRAY(float) u;             // [events]: the time within the window, from 0 to 1
    ARRAY(Event) events;        // of the window added last
    ARRAY(uint64_t) keys;       // room to sort them
} Groups;

// Reads the window and adds its sequences.
bool groups_add(Groups *groups, Window *window, ClipSet *set, const Grouping *grouping, Error *err);
// Empties it, and keeps its memory.
void groups_clear(Groups *groups);
void groups_release(Groups *groups);

static inline Sequences groups_sequences(const Groups *groups) {
    return (Sequences){groups->pixels.count, groups->starts.items, groups->u.items,
                       groups->u.items};
}
