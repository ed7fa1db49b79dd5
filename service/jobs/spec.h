// What a train or an encode job is asked to do.
#pragma once

#include "service/events/denoise_filter.h"
#include "service/grids/representation.h"
#include "service/options/fields.h"
#include "storage/grid_file.h"

#define DEFAULT_MODEL "paper-v1"

typedef enum { JOB_TRAIN, JOB_ENCODE } JobType;

typedef enum { PRESET_PAPER, PRESET_RICH } Preset;

typedef struct {
    JobType type;
    const char *name;
    bool reuse; // says how to submit the job, so a resolved spec leaves it out
    const json_t *recordings;
    const char *dataset, *split;
    int64_t t_start_us, t_end_us, downscale;
    DenoiseSpec denoise;
    WindowSpec window;
    Polarity polarity;
    // train
    Preset preset;
    const json_t *layers, *inputs, *targets;
    FeatureList input_list, target_list; // what `inputs` and `targets` name
    const char *init_model, *validation_split;
    int64_t epochs, min_steps, patience, batch_size, seed, max_sequences;
    double learning_rate;
    // encode
    int representation; // an index into representations[]
    const char *model;
    Values values;
    int64_t tau_us, bins, stack, width, height;
    Dtype dtype;
} JobSpec;

// NOLINTNEXTLINE(misc-redundant-expression)
static_assert(FIELD_UNSET == NO_TIME, "a spec's time range goes to its clips as it is");

// The tables that declare each type's fields.
extern const Field train_fields[], encode_fields[];

// For each Preset, a JSON object of the defaults in which it differs from train_fields.
extern const char *const preset_defaults[];

// How a spec's ids are looked up: in the catalogue, or as local files. Each returns a new reference
// to the object's description (as import_recording() and checkpoint_describe() give it), or
// ERR_NOT_FOUND.
typedef struct {
    json_t *(*recording)(void *context, const char *id, Error *err);
    json_t *(*model)(void *context, const char *id, Error *err);
    void *context;
    // The path of the dataset's event file, released with free().
    char *(*dataset)(void *context, const char *id, Error *err);
} Lookup;

// Checks a request and all that it names, and returns the spec with every default filled in.
// `lookup` is called for each object that the job needs. `core_seconds` is as in cost.h.
json_t *job_spec_resolve(const json_t *request, const Lookup *lookup, int64_t *core_seconds,
                         Error *err);

// Fills `spec` from a resolved spec. The object returned owns what `spec` points to.
json_t *job_spec_parse(JobSpec *spec, const json_t *resolved, Error *err);

// Checks the part of a model's own spec that jobs take as their defaults.
bool job_spec_check_defaults(const json_t *model_spec, Error *err);
