#include "service/events/excerpts.h"

#include "common/random.h"

enum {
    PART_EVENTS = 1 << 18, // at least,
    PART_WINDOWS = 32,     // and this many windows by count, since a part's last one is short
    MIN_PARTS = 32,        // that are chosen
};

// Cuts a part from the start of `rest`.
static bool cut_part(Clip *part, Clip *rest, ClipSet *set, const Excerpts *excerpts, Error *err) {
    const WindowSpec *window = excerpts->window;
    uint64_t events = (uint64_t)MAX(PART_EVENTS, PART_WINDOWS * MAX(window->events, 0));
    *part = *rest;
    if (window->whole || rest->events < 2 * events) {
        rest->events = 0;
        return true;
    }
    Event last;
    TRY(clips_read(set, &last, rest, events, 1, err));
    int64_t end_us = MAX(last.t_us + 1, rest->t_first_us + excerpts->shortest_us);
    if (window->duration_us > 0) {
        int64_t origin_us = windows_origin_us(window, rest);
        end_us = origin_us +
                 (MAX(end_us - origin_us, 0) / window->duration_us + 1) * window->duration_us;
    }
    return clip_restrict(part, set, NO_TIME, end_us, err) &&
           clip_restrict(rest, set, end_us, NO_TIME, err);
}

bool excerpts_take(ClipSet *set, const Excerpts *excerpts, Error *err) {
    uint64_t stride = clips_total_events(set) / excerpts->events;
    if (stride < 2 || excerpts->window->ends_us)
        return true;
    AUTO(clip_list) ClipList parts = {};
    for (size_t i = 0; i < clips_count(set); i++)
        for (Clip part, rest = *clips_at(set, i); rest.events > 0;)
            TRY(cut_part(&part, &rest, set, excerpts, err) && PUSH(parts, part, err));
    stride = MIN(stride, parts.count / MIN_PARTS);
    if (stride < 2)
        return true;
    Random random = {excerpts->seed};
    size_t chosen = 0;
    for (size_t run = 0; run < parts.count; run += stride) {
        size_t drawn = run + random_below(&random, stride);
        if (drawn < parts.count)
            parts.items[chosen++] = parts.items[drawn];
    }
    parts.count = chosen;
    clips_swap(set, &parts);
    return true;
}
