// The exponential time surface: exp(-(t_end - t_last) / tau).
#include <math.h>

#include "service/grids/representation.h"

// Not taken from u, which is too coarse where tau is a small part of the window.
static bool ages_us(float *rows, const Slice *slice, const void *, Surface *, Error *) {
    for (size_t i = 0; i < slice->count; i++)
        rows[i] = (float)(slice->t_end_us - slice->events[i].t_us);
    return true;
}

static Form form(const Settings *) {
    return (Form){1, RANGE_UNIT, {1, ages_us, nullptr}};
}

static bool compute(float *values, const Sequences *sequences, const Settings *settings, Working *,
                    Error *) {
    float per_us = (float)(-M_LOG2E / (double)settings->tau_us);
    for (size_t s = 0; s < sequences->count; s++)
        values[s] = exp2f(per_us * sequences->inputs[sequences->starts[s + 1] - 1]);
    return true;
}

const Representation exp_representation = {.option = "tau_us", .form = form, .compute = compute};
