#include "service/lstm/trainer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/random.h"
#include "service/lstm/batch.h"
#include "service/lstm/network.h"
#include "service/lstm/statistics.h"

static_assert((int)MAX_TRAINING_LENGTH <= (int)PACK_EVENTS, "a sequence must fit in a pack");

enum {
    SHARED_UPDATE_FLOATS = 1 << 15, // smaller networks are updated faster by one thread
    SEQUENCES_PER_REPORT = 1024,
};

// A model has left the plateau once its loss is below this share of a constant guess's.
static constexpr double PLATEAU_SHARE = 0.75;
// A run has blown up once a batch's loss is this many times the first batch's, or the targets'
// usual range of 1 if that is more.
static constexpr double BLOW_UP_FACTOR = 3;
// Steps above this size can saturate the gates, which leaves a constant output and a modest loss.
static constexpr double RISKY_LEARNING_RATE = 0.01;
// Losses below this differ too little to judge a run by.
static constexpr double NEGLIGIBLE_LOSS = 0.02;

typedef struct {
    const Sequences *training, *validation;
    const TrainOptions *options;
    Network *network;
    TrainState state; // its weights are the network's
    int64_t steps_per_epoch, planned_epochs;
    double plateau_loss;
    uint32_t *order;
    Batch *batch;
    AdamStep adam;
} Trainer;

void train_state_free(TrainState *state) {
    for (int i = 0; state && i < STATE_ARRAYS; i++)
        free(state->arrays[i]);
    free(state);
}

TrainState *train_state_create(const Model *model, Error *err) {
    AUTO(network_free) Network *network = network_create(model, err);
    AUTO(train_state_free) TrainState *state = NEW(TrainState, err);
    TRY(network && state);
    state->size = network->size;
    for (int i = 0; i < STATE_ARRAYS; i++)
        TRY(state->arrays[i] = allocate_aligned(state->size, sizeof(float), err));
    return TAKE(state);
}

void train_state_copy(TrainState *to, const TrainState *from) {
    TrainState copy = *from;
    for (int i = 0; i < STATE_ARRAYS; i++)
        copy.arrays[i] = memcpy(to->arrays[i], from->arrays[i], to->size * sizeof(float));
    *to = copy;
}

bool train_state_export(Model *model, const TrainState *state, const Sequences *sequences,
                        bool aligned, Error *err) {
    AUTO(network_free) Network *network = network_create(model, err);
    TRY(network);
    network_export(model, network, state->arrays[STATE_BEST_WEIGHTS]);
    return fit_output(model, sequences, aligned, err);
}

static void trainer_free(Trainer *trainer) {
    network_free(trainer->network);
    for (int i = STATE_WEIGHTS + 1; i < STATE_ARRAYS; i++)
        free(trainer->state.arrays[i]);
    free(trainer->order);
    batch_free(trainer->batch);
    free(trainer);
}
DEFINE_AUTO(Trainer, trainer_free)

static void update_stage(void *context, int k, int) {
    Trainer *trainer = context;
    const Network *network = trainer->network;
    size_t end = k < network->layers ? network->stages[k + 1].at : network->size;
    trainer->batch->kernels->adam(&trainer->adam, network->stages[k].at, end);
}

static void update_weights(Trainer *trainer, Crew *crew) {
    TrainState *state = &trainer->state;
    const Network *network = trainer->network;
    double step = (double)++state->steps;
    trainer->adam = (AdamStep){
        .weights = network->weights,
        .mean = state->arrays[STATE_ADAM_MEAN],
        .variance = state->arrays[STATE_ADAM_VARIANCE],
        .gradients = trainer->batch->gradients,
        .shards = trainer->batch->shards,
        .size = network->size,
        .gradient_scale = 1 / (float)trainer->batch->values,
        .step_size = (float)(trainer->options->learning_rate / (1 - pow(ADAM_BETA1, step))),
        .deviation_scale = (float)(1 / sqrt(1 - pow(ADAM_BETA2, step))),
    };
    int stages = trainer->options->aligned ? network->layers / 2 : network->layers + 1;
    crew_share(network->size >= SHARED_UPDATE_FLOATS ? crew : nullptr, stages, update_stage,
               trainer);
}

static void shuffle(uint32_t *order, size_t count, uint64_t seed, int64_t epoch) {
    Random random = {seed};
    random.state = random_next(&random) ^ (uint64_t)epoch;
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(&random, i + 1);
        order[i] = order[other];
        order[other] = (uint32_t)i;
    }
}

// Returns the mean loss of the epoch's batches, and stops at one that is not finite.
static double train_epoch(Trainer *trainer, Crew *crew) {
    const TrainOptions *options = trainer->options;
    TrainState *state = &trainer->state;
    const size_t count = trainer->training->count;
    shuffle(trainer->order, count, options->seed, state->epoch);
    double sum = 0, values = 0;
    for (size_t done = 0, reported = 0; done < count && isfinite(sum);) {
        size_t size = MIN(count - done, (size_t)options->batch_size);
        double errors =
            batch_run(trainer->batch, crew, trainer->training, trainer->order + done, size, true);
        double loss = errors / (double)trainer->batch->values;
        if (state->steps == 0)
            state->first_loss = loss;
        state->peak_loss = fmax(state->peak_loss, loss);
        update_weights(trainer, crew);
        sum += errors;
        values += (double)trainer->batch->values;
        done += size;
        if (options->on_progress && (done - reported >= SEQUENCES_PER_REPORT || done == count)) {
            double planned = (double)trainer->planned_epochs * (double)trainer->steps_per_epoch;
            options->on_progress(options->context, (double)state->steps / planned);
            reported = done;
        }
    }
    return sum / values;
}

static double validate(Trainer *trainer, Crew *crew) {
    const Sequences *validation = trainer->validation;
    for (size_t s = 0; s < validation->count; s++)
        trainer->order[s] = (uint32_t)s;
    double errors =
        batch_run(trainer->batch, crew, validation, trainer->order, validation->count, false);
    return errors / (double)trainer->batch->values;
}

static bool weights_are_finite(const Network *network) {
    for (size_t i = 0; i < network->size; i++)
        if (!isfinite(network->weights[i]))
            return false;
    return true;
}

static bool on_plateau(const Trainer *trainer) {
    return trainer->state.best_loss >= PLATEAU_SHARE * trainer->plateau_loss;
}

static bool out_of_patience(const Trainer *trainer) {
    const TrainState *state = &trainer->state;
    const TrainOptions *options = trainer->options;
    return options->patience > 0 && state->epoch - state->best_epoch >= options->patience &&
           state->steps >= options->min_steps && !on_plateau(trainer);
}

#define DIVERGED_ADVICE "; lower learning_rate (it is %g, and 0.001 suits most data)"

// Whether the run did harm, as opposed to being too short to do good.
static bool has_diverged(const Trainer *trainer) {
    const TrainState *state = &trainer->state;
    double rate = trainer->options->learning_rate;
    // The last update shows only in the validation loss.
    bool blew_up =
        fmax(state->peak_loss, state->best_loss) > BLOW_UP_FACTOR * fmax(state->first_loss, 1);
    bool saturated = rate > RISKY_LEARNING_RATE && rate * (double)state->steps > 1 &&
                     trainer->plateau_loss > NEGLIGIBLE_LOSS;
    bool unlearned = rate > RISKY_LEARNING_RATE &&
                     state->best_loss > 2 * MAX(state->start_loss, NEGLIGIBLE_LOSS);
    return unlearned || (on_plateau(trainer) && (blew_up || saturated));
}

static bool run_epochs(Crew *crew, void *context, Error *err) {
    Trainer *trainer = context;
    const TrainOptions *options = trainer->options;
    TrainState *state = &trainer->state;
    if (!options->resume)
        state->start_loss = validate(trainer, crew);
    while (state->epoch < trainer->planned_epochs && !out_of_patience(trainer)) {
        EpochReport report = {
            .epoch = ++state->epoch, .planned_epochs = trainer->planned_epochs, .state = state};
        report.training_loss = train_epoch(trainer, crew);
        report.validation_loss = validate(trainer, crew);
        report.steps = state->steps;
        if (!isfinite(report.training_loss + report.validation_loss) ||
            !weights_are_finite(trainer->network))
            FAIL(err, ERR_DIVERGED,
                 "training diverged in epoch %" PRId64
                 ": its numbers are no longer finite" DIVERGED_ADVICE,
                 state->epoch, options->learning_rate);
        if (report.validation_loss < state->best_loss) {
            state->best_loss = report.validation_loss;
            state->best_epoch = state->epoch;
            memcpy(state->arrays[STATE_BEST_WEIGHTS], state->arrays[STATE_WEIGHTS],
                   state->size * sizeof(float));
        }
        TRY(!options->on_epoch || options->on_epoch(options->context, &report, err));
    }
    if (has_diverged(trainer))
        FAIL(err, ERR_DIVERGED,
             "training diverged: the validation loss began at %.3g and was at best %.3g, where a "
             "constant guess gives %.3g" DIVERGED_ADVICE,
             state->start_loss, state->best_loss, trainer->plateau_loss, options->learning_rate);
    return true;
}

static bool check_sequences(const Sequences *sequences, Error *err) {
    if (sequences->count == 0)
        FAIL(err, ERR_NO_EVENTS, "training needs a sequence to learn from and one to validate on");
    for (size_t s = 0; s < sequences->count; s++)
        if (sequence_length(sequences, s) < 1 ||
            sequence_length(sequences, s) > MAX_TRAINING_LENGTH)
            FAIL(err, ERR_INTERNAL, "a training sequence has %" PRIu32 " events, not 1 to %d",
                 sequence_length(sequences, s), MAX_TRAINING_LENGTH);
    return true;
}

static bool prepare(Trainer *trainer, const Model *model, int members, Error *err) {
    const TrainOptions *options = trainer->options;
    TrainState *state = &trainer->state;
    trainer->steps_per_epoch = ((int64_t)trainer->training->count - 1) / options->batch_size + 1;
    trainer->planned_epochs =
        MAX(options->epochs, (options->min_steps - 1) / trainer->steps_per_epoch + 1);
    trainer->plateau_loss =
        constant_loss(trainer->training, trainer->validation, model->shape.targets);
    state->best_loss = INFINITY;
    TRY(trainer->network = network_create(model, err));
    state->size = trainer->network->size;
    state->arrays[STATE_WEIGHTS] = trainer->network->weights;
    for (int i = STATE_WEIGHTS + 1; i < STATE_ARRAYS; i++)
        TRY(state->arrays[i] = allocate_aligned(state->size, sizeof(float), err));
    if (options->resume)
        train_state_copy(state, options->resume);
    size_t capacity = MAX(trainer->training->count, trainer->validation->count);
    TRY(trainer->order = allocate(capacity, sizeof(uint32_t), err));
    TRY(trainer->batch = batch_create(trainer->network, capacity, members, err));
    return true;
}

bool train_model(Model *model, TrainResult *result, const Sequences *training,
                 const Sequences *validation, const TrainOptions *options, Error *err) {
    if (options->epochs < 1 || options->batch_size < 1)
        FAIL(err, ERR_INVALID, "epochs and batch_size must be at least 1");
    TRY(check_sequences(training, err) && check_sequences(validation, err));
    AUTO(trainer_free) Trainer *trainer = NEW(Trainer, err);
    TRY(trainer);
    *trainer = (Trainer){.training = training, .validation = validation, .options = options};
    int members = MIN(MAX(options->threads, 1), MAX_SHARDS);
    TRY(prepare(trainer, model, members, err) && crew_run(members, run_epochs, trainer, err));

    const TrainState *state = &trainer->state;
    *result = (TrainResult){
        .epochs = state->epoch,
        .best_epoch = state->best_epoch,
        .steps = state->steps,
        .sequences = state->epoch * (int64_t)training->count,
        .validation_loss = state->best_loss,
        .baseline_loss = baseline_loss(validation, model->shape.targets),
        .stopped_early = state->epoch < trainer->planned_epochs,
    };
    return train_state_export(model, state, training, options->aligned, err);
}
