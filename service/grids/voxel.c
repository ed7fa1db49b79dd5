// The voxel grid: each event adds its sign to the two time bins beside it, the nearer getting more.
#include <math.h>

#include "common/limits.h"
#include "service/grids/representation.h"

// Negative for OFF; a float keeps the sign of zero too.
static bool signed_u(float *rows, const Slice *slice, const void *, Surface *, Error *) {
    Timing timing = slice_timing(slice);
    for (size_t i = 0; i < slice->count; i++)
        rows[i] =
            copysignf(timing_u(timing, slice->events[i].t_us), (float)slice->events[i].on - 0.5F);
    return true;
}

static Form form(const Settings *settings) {
    return (Form){(size_t)settings->bins, RANGE_SIGNED, {1, signed_u, nullptr}};
}

static bool compute(float *values, const Sequences *sequences, const Settings *settings, Working *,
                    Error *) {
    const int bins = (int)settings->bins, last = bins - 1;
    // Doubles, so that a hot pixel's sum does not drift.
    double sums[MAX_VOXEL_BINS + 1] = {};
    for (size_t s = 0; s < sequences->count; s++) {
        for (uint32_t i = sequences->starts[s]; i < sequences->starts[s + 1]; i++) {
            double sign = copysign(1, sequences->inputs[i]);
            double place = fabs((double)sequences->inputs[i]) * last;
            int bin = (int)place;
            sums[bin] += sign * (1 - (place - bin));
            sums[bin + 1] += sign * (place - bin);
        }
        for (int bin = 0; bin < bins; bin++) {
            *values++ = (float)sums[bin];
            sums[bin] = 0;
        }
    }
    return true;
}

const Representation voxel_representation = {.option = "bins", .form = form, .compute = compute};
