// A representation turns each active pixel's events into a few values. It is one file, and a row
// in REPRESENTATIONS.
#pragma once

#include "service/grids/features.h"
#include "service/lstm/encoder.h"

typedef enum { VALUES_SCALED, VALUES_RAW } Values;

// What the job says of its representation. Threads share it.
typedef struct {
    Values values;
    int64_t tau_us, bins;
    // For a representation that uses a model. Before the job runs, only `latent` is known.
    size_t latent;
    const Model *model;
    const Encoder *encoder;
    FeatureList inputs;
} Settings;

// One thread's working memory; starts zeroed.
typedef struct {
    EncoderScratch *encoder;
} Working;

// What the values are like, which settles how they go into bytes.
typedef enum { RANGE_UNIT, RANGE_COUNT, RANGE_SIGNED } ValueRange;

typedef struct {
    size_t channels; // of one plane
    ValueRange range;
    Features features;
} Form;

typedef struct {
    bool uses_model;
    const char *option; // the field of the spec that only this representation takes, or null
    Form (*form)(const Settings *settings);
    // values: [sequences->count, channels]. The sequences' inputs are the form's features.
    bool (*compute)(float *values, const Sequences *sequences, const Settings *settings,
                    Working *working, Error *err);
} Representation;

#define REPRESENTATIONS(X) X(lstm) X(count) X(sae) X(exp) X(voxel) X(snn)

#define DECLARE_REPRESENTATION(name) extern const Representation name##_representation;
REPRESENTATIONS(DECLARE_REPRESENTATION)

// In the same order; the names end with null.
extern const Representation *const representations[];
extern const char *const representation_names[];

void working_release(Working *working);
