// A representation turns each active pixel's events into a few values. It is one file, and a row
// in REPRESENTATIONS.
#pragma once

#include "service/grids/groups.h"
#include "service/lstm/encoder.h"

typedef enum { VALUES_SCALED, VALUES_RAW } Values;

// What the job says of its representation. Threads share it.
typedef struct {
    const Model *model; // with `encoder`, NULL unless the representation uses one
    const Encoder *encoder;
    Values values;
} Settings;

// One thread's working memory; starts zeroed.
typedef struct {
    EncoderScratch *encoder;
} Working;

typedef struct {
    bool uses_model;
    // For one plane. `latent` is the model's latent width.
    size_t (*channels)(const Settings *settings, size_t latent);
    // values: [sequences, channels]
    bool (*compute)(float *values, const Groups *groups, const Settings *settings, Working *working,
                    Error *err);
} Representation;

#define REPRESENTATIONS(X) X(lstm)

#define DECLARE_REPRESENTATION(name) extern const Representation name##_representation;
REPRESENTATIONS(DECLARE_REPRESENTATION)

// In the same order; the names end with NULL.
extern const Representation *const representations[];
extern const char *const representation_names[];

void working_release(Working *working);
