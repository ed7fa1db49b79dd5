// The number of events at a pixel: the paper's EvCount, and with one polarity EvOn and EvOff.
#include "service/grids/representation.h"

static Form form(const Settings *) {
    return (Form){1, RANGE_COUNT, time_features};
}

static bool compute(float *values, const Sequences *sequences, const Settings *, Working *,
                    Error *) {
    for (size_t s = 0; s < sequences->count; s++)
        values[s] = (float)sequence_length(sequences, s);
    return true;
}

const Representation count_representation = {.form = form, .compute = compute};
