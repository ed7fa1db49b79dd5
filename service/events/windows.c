#include "service/events/windows.h"

#include <inttypes.h>

#include "common/limits.h"
#include "service/options/fields.h"

int64_t windows_origin_us(const WindowSpec *spec, const Clip *clip) {
    if (spec->origin_us != FIELD_UNSET)
        return spec->origin_us;
    return clip->t_start_us != NO_TIME ? clip->t_start_us : clip->t_first_us;
}

static uint64_t pieces(uint64_t length, int64_t piece, Tail tail) {
    return length / (uint64_t)piece + (tail == TAIL_KEEP && length % (uint64_t)piece > 0);
}

uint64_t windows_count(const WindowSpec *spec, const Clip *clip) {
    if (spec->ends_us)
        return json_array_size(spec->ends_us);
    if (spec->whole || clip->events == 0)
        return clip->events > 0;
    if (spec->events > 0)
        return pieces(clip->events, spec->events, spec->tail);
    // Windows go up to the last event. One is complete if the clip's range, too, reaches its end.
    int64_t origin = windows_origin_us(spec, clip),
            end_us = MAX(clip->t_last_us + 1, clip->t_end_us);
    if (origin > clip->t_last_us)
        return 0;
    return MIN(pieces((uint64_t)(clip->t_last_us + 1 - origin), spec->duration_us, TAIL_KEEP),
               pieces((uint64_t)(end_us - origin), spec->duration_us, spec->tail));
}

static bool check_size(const Clip *clip, uint64_t events, Error *err) {
    if (events > MAX_WINDOW_EVENTS)
        FAIL(err, ERR_LIMIT,
             "a window of \"%s\" would hold %" PRIu64 " events, and the limit is %d; "
             "choose a shorter \"window\"",
             clip->name, events, MAX_WINDOW_EVENTS);
    return true;
}

bool windows_check(const WindowSpec *spec, const Clip *clip, Error *err) {
    uint64_t count = windows_count(spec, clip);
    bool holds_all =
        spec->whole || (spec->tail == TAIL_KEEP && spec->origin_us <= clip->t_first_us);
    return count == 0 || spec->ends_us || !holds_all ||
           check_size(clip, (clip->events + count - 1) / count, err);
}

bool window_find(Window *window, ClipSet *set, const Clip *clip, const WindowSpec *spec,
                 uint64_t number, Error *err) {
    Window found = {.clip = clip, .events = clip->events};
    int64_t given_end_us = json_integer_value(json_array_get(spec->ends_us, number));
    if (spec->events > 0 && spec->ends_us) {
        uint64_t end;
        TRY(clips_seek(set, &end, clip, given_end_us, err));
        found.events = MIN((uint64_t)spec->events, end);
        found.first = end - found.events;
        found.t_start_us = found.t_end_us = given_end_us; // which stays if the window is empty
    } else if (spec->events > 0) {
        found.first = number * (uint64_t)spec->events;
        found.events = MIN((uint64_t)spec->events, clip->events - found.first);
    } else if (spec->duration_us > 0) {
        found.timed = true;
        found.t_start_us =
            spec->ends_us ? given_end_us - spec->duration_us
                          : windows_origin_us(spec, clip) + (int64_t)number * spec->duration_us;
        found.t_end_us = found.t_start_us + spec->duration_us;
        if (window->clip == clip && window->t_end_us == found.t_start_us)
            found.first = window->first + window->events;
        else
            TRY(clips_seek(set, &found.first, clip, found.t_start_us, err));
        uint64_t end;
        TRY(clips_seek(set, &end, clip, found.t_end_us, err));
        found.events = end - found.first;
    }
    *window = found;
    return check_size(clip, found.events, err);
}

bool window_number_of(uint64_t *number, ClipSet *set, const Clip *clip, const WindowSpec *spec,
                      uint64_t event, Error *err) {
    *number = spec->events > 0 ? event / (uint64_t)spec->events : 0;
    if (spec->duration_us > 0) {
        Event found;
        TRY(clips_read(set, &found, clip, event, 1, err));
        *number =
            (uint64_t)(MAX(found.t_us - windows_origin_us(spec, clip), 0) / spec->duration_us);
    }
    return true;
}

bool window_read(Event *events, Window *window, ClipSet *set, Error *err) {
    if (window->events == 0)
        return true;
    TRY(clips_read(set, events, window->clip, window->first, window->events, err));
    if (!window->timed) {
        window->t_start_us = events[0].t_us;
        window->t_end_us = events[window->events - 1].t_us;
    }
    return true;
}
