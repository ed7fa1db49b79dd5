// Cuts a clip into windows. Any window can be found without reading those before it.
#pragma once

#include <jansson.h>

#include "service/events/clips.h"

typedef enum { TAIL_KEEP, TAIL_DROP } Tail;

// Exactly one of `events`, `duration_us` and `whole` is set. Unset integers are FIELD_UNSET.
typedef struct {
    int64_t events, duration_us;
    bool whole;
    int64_t origin_us;
    Tail tail;
    const json_t *ends_us; // null, or the time before which each window ends
} WindowSpec;

typedef struct {
    const Clip *clip;
    uint64_t first, events; // counted from the clip's first event
    bool timed;             // else its bounds are its first and last event, once it is read
    int64_t t_start_us, t_end_us;
} Window;

// Where the first window by time starts.
int64_t windows_origin_us(const WindowSpec *spec, const Clip *clip);
// Needs only the clip's totals.
uint64_t windows_count(const WindowSpec *spec, const Clip *clip);
// Refuses a clip that is sure, from its totals, to give a window past MAX_WINDOW_EVENTS.
bool windows_check(const WindowSpec *spec, const Clip *clip, Error *err);

// Window `number` of the clip. If `window` holds the one before it, that saves a search.
bool window_find(Window *window, ClipSet *set, const Clip *clip, const WindowSpec *spec,
                 uint64_t number, Error *err);
// The number of the first window that holds `event` or comes after it. Not with `ends_us`.
bool window_number_of(uint64_t *number, ClipSet *set, const Clip *clip, const WindowSpec *spec,
                      uint64_t event, Error *err);
// Reads the window's events, and settles its bounds.
bool window_read(Event *events, Window *window, ClipSet *set, Error *err);
