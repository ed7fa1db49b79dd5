// Cuts a large set of clips down to an even choice of its parts, so that a step which must read
// every event need not read them all.
#pragma once

#include "service/events/windows.h"

typedef struct {
    const WindowSpec *window; // no window by time is cut through
    uint64_t events;          // about how many to keep, at least
    int64_t shortest_us;      // of a part of a clip
    uint64_t seed;
} Excerpts;

// Each part that is chosen becomes a clip. A set that is small enough stays as it is.
bool excerpts_take(ClipSet *set, const Excerpts *excerpts, Error *err);
