// Costs are in multiply-adds of the vector kernels, and need be right only to a factor of three.
#include "service/jobs/cost.h"

static constexpr double CORE_SECOND = 1e11;
static constexpr double EVENT = 1e3;
static constexpr double GRID = 5e5;
static constexpr double STEP = 1e6;
// A training sequence has up to 64 events, each of which goes forward and back through both halves.
static constexpr double PASSES_A_SEQUENCE = 32 * 3 * 2;

static double encoder_weights(const json_t *layers) {
    double weights = 0, inputs = 1;
    for (size_t k = 0; k < json_array_size(layers); k++) {
        double units = json_number_value(json_array_get(layers, k));
        weights += 4 * units * (inputs + units);
        inputs = units;
    }
    return weights;
}

static double training_cost(const JobSpec *spec, const Extent *extent) {
    double batch = (double)spec->batch_size;
    double sample = MIN((double)spec->max_sequences, extent->events);
    double steps = MAX((double)spec->epochs * MAX(sample / batch, 1), (double)spec->min_steps);
    return steps * (STEP + MIN(batch, sample) * PASSES_A_SEQUENCE * encoder_weights(spec->layers));
}

static double encoding_cost(const JobSpec *spec, const Extent *extent, const json_t *model) {
    bool network = representations[spec->representation]->uses_model;
    double event = EVENT + (network ? encoder_weights(json_object_get(model, "layers")) : 0);
    return extent->events * event + (double)extent->grids * GRID;
}

int64_t job_core_seconds(const JobSpec *spec, const Extent *extent, const json_t *model) {
    double cost =
        spec->type == JOB_TRAIN ? training_cost(spec, extent) : encoding_cost(spec, extent, model);
    return (int64_t)MIN(cost / CORE_SECOND, 0x1p53);
}
