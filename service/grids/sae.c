// The surface of active events: u of a pixel's last event.
#include "service/grids/representation.h"

static Form form(const Settings *) {
    return (Form){1, RANGE_UNIT, time_features};
}

static bool compute(float *values, const Sequences *sequences, const Settings *, Working *,
                    Error *) {
    for (size_t s = 0; s < sequences->count; s++)
        values[s] = sequences->inputs[sequences->starts[s + 1] - 1];
    return true;
}

const Representation sae_representation = {.form = form, .compute = compute};
