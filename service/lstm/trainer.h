// Trains the autoencoder: mean absolute error over events, backpropagation through time, Adam.
#pragma once

#include "service/lstm/model.h"

enum { MAX_TRAINING_LENGTH = 64 }; // events a sequence

// The defaults of a train job, as a Field takes them.
#define DEFAULT_EPOCHS "10"
#define DEFAULT_MIN_STEPS "6000"
#define DEFAULT_PATIENCE "5"
#define DEFAULT_MAX_SEQUENCES "100000"

enum { STATE_WEIGHTS, STATE_BEST_WEIGHTS, STATE_ADAM_MEAN, STATE_ADAM_VARIANCE, STATE_ARRAYS };

// All that one epoch hands to the next. An epoch's shuffle follows from the seed and its number.
typedef struct {
    int64_t epoch, steps, best_epoch;
    double start_loss, best_loss; // on the validation set
    double first_loss, peak_loss; // of single batches
    size_t size;
    float *arrays[STATE_ARRAYS]; // each [size], in the training kernels' layout
} TrainState;

// With room for a model of that shape.
TrainState *train_state_create(const Model *model, Error *err);
void train_state_copy(TrainState *to, const TrainState *from);
void train_state_free(TrainState *state);
DEFINE_AUTO(TrainState, train_state_free)
// Gives the model the state's best weights, with scale and offset fitted to `sequences`.
bool train_state_export(Model *model, const TrainState *state, const Sequences *sequences,
                        bool aligned, Error *err);

typedef struct {
    int64_t epoch;          // from 1
    int64_t planned_epochs; // unless it stops early
    int64_t steps;          // so far
    double training_loss, validation_loss;
    const TrainState *state; // valid during the call
} EpochReport;

typedef struct {
    int64_t epochs;
    // More epochs are added until there are this many steps, and it never stops early before.
    int64_t min_steps;
    int64_t patience; // epochs without a better validation loss; 0 never stops early
    int64_t batch_size;
    double learning_rate;
    uint64_t seed;
    bool aligned; // the decoder is that of model_align(), and stays as it is
    int threads;  // does not change the result
    // An epoch's state from a run with the same model, data and options, to go on from; or null.
    const TrainState *resume;
    // Both are called on the caller's thread, and may be null.
    void (*on_progress)(void *context, double fraction); // many times an epoch
    bool (*on_epoch)(void *context, const EpochReport *report, Error *err);
    void *context;
} TrainOptions;

typedef struct {
    int64_t epochs, best_epoch, steps;
    int64_t sequences;      // trained on, over all epochs
    double validation_loss; // of the weights returned
    double baseline_loss;   // of guessing each validation sequence's own mean
    bool stopped_early;
} TrainResult;

// Continues from the model's weights and leaves in it those with the best validation loss, with
// scale and offset fitted to the training data. A run that diverges is ERR_DIVERGED.
bool train_model(Model *model, TrainResult *result, const Sequences *training,
                 const Sequences *validation, const TrainOptions *options, Error *err);
