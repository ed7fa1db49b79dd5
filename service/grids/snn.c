// The spikes of a leaky integrate-and-fire neuron at each pixel (Miao et al., 2019). An event adds
// 1, the potential leaks 0.02 a millisecond, and above 1.2 the neuron spikes and zeroes the 5 x 5
// pixels around it. The potential is kept exactly, as the time at which it will have leaked away.
#include <string.h>

#include "service/grids/representation.h"

enum { EVENT_US = 50000, THRESHOLD_US = 60000, REACH = 2 };

static bool spikes(float *rows, const Slice *slice, const void *, Surface *surface, Error *err) {
    const Grouping *grouping = slice->grouping;
    // With a border, so that a neighbourhood needs no clipping.
    size_t row = grouping->width + 2 * REACH, plane = row * (grouping->height + 2 * REACH);
    size_t planes = polarity_planes(grouping->polarity), on_offset = (planes - 1) * plane;
    int64_t *empty_at_us = surface_reserve(surface, planes * plane * sizeof(int64_t), err);
    TRY(empty_at_us);
    empty_at_us += REACH * row + REACH;
    for (size_t i = 0; i < slice->count; i++) {
        Event event = slice->events[i];
        int64_t *neuron = empty_at_us + event.on * on_offset + event.y * row + event.x;
        int64_t now_us = event.t_us - slice->t_start_us;
        *neuron = MAX(*neuron, now_us) + EVENT_US;
        bool spiked = *neuron - now_us > THRESHOLD_US;
        rows[i] = spiked;
        for (ptrdiff_t dy = -REACH; spiked && dy <= REACH; dy++)
            memset(neuron + dy * (ptrdiff_t)row - REACH, 0, (2 * REACH + 1) * sizeof *neuron);
    }
    for (const Event *event = slice->events; event < slice->events + slice->count; event++)
        empty_at_us[event->on * on_offset + event->y * row + event->x] = 0;
    return true;
}

static Form form(const Settings *) {
    return (Form){1, RANGE_COUNT, {1, spikes, nullptr}};
}

static bool compute(float *values, const Sequences *sequences, const Settings *, Working *,
                    Error *) {
    for (size_t s = 0; s < sequences->count; s++) {
        values[s] = 0;
        for (uint32_t i = sequences->starts[s]; i < sequences->starts[s + 1]; i++)
            values[s] += sequences->inputs[i];
    }
    return true;
}

const Representation snn_representation = {.form = form, .compute = compute};
