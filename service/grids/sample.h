// An even sample of the clips' sequences, to train on. Every sequence is as likely as any other,
// and the cost follows the sample's size, not the input's.
#pragma once

#include "service/grids/features.h"

typedef struct {
    ClipSet *clips;
    const WindowSpec *window;
    Polarity polarity;
    uint32_t downscale;
    const FeatureList *inputs, *targets;
    size_t max_sequences;
    size_t max_length; // a longer sequence keeps its last events
    uint64_t seed;
} SampleSpec;

// In random order.
typedef struct {
    size_t count;
    uint32_t *starts;        // [count + 1]
    float *inputs, *targets; // [events, features]
} Sample;

Sample *sample_draw(const SampleSpec *spec, Error *err);
void sample_free(Sample *sample);
DEFINE_AUTO(Sample, sample_free)

static inline Sequences sample_part(const Sample *sample, size_t first, size_t count) {
    return (Sequences){count, sample->starts + first, sample->inputs, sample->targets};
}
