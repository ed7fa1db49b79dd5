#include "service/lstm/reference.h"
#include "service/lstm/statistics.h"
#include "service/lstm/trainer.h"
#include "tests/support/lstm_cases.h"

enum { TRAINING = 640, VALIDATION = 160 };

static const TrainOptions ONE_EPOCH = {
    .epochs = 1, .batch_size = 64, .learning_rate = 0.001, .threads = 1};

static Sequences *training, *validation;

static int make_data(void **) {
    training = random_sequences(&PAPER, TRAINING, 8, &(Random){1});
    validation = random_sequences(&PAPER, VALIDATION, 8, &(Random){2});
    return 0;
}

static int free_data(void **) {
    free(training);
    free(validation);
    return 0;
}

static Model *trained(TrainResult *result, const Shape *shape, const TrainOptions *options) {
    AUTO(model_free) Model *model = random_model(shape, options->seed);
    TRY(train_model(model, result, training, validation, options, &error));
    return TAKE(model);
}

static void check_output_range(const Model *model) {
    float latents[TRAINING];
    SUCCEEDS(reference_encode(latents, model, training, &error));
    int outside = 0;
    for (size_t s = 0; s < TRAINING; s++) {
        float value = model->scale[0] * latents[s] + model->offset[0];
        outside += value < 0.099F || value > 1.001F;
    }
    assert_in_range(outside, 1, TRAINING / 50);
    const Sequences early_and_late = {2, (uint32_t[]){0, 1, 2}, (float[]){0.1F, 0.9F}, nullptr};
    SUCCEEDS(reference_encode(latents, model, &early_and_late, &error));
    assert_true(model->scale[0] * (latents[1] - latents[0]) > 0.5F);
}

static void every_seed_learns_and_later_is_brighter(void **) {
    TrainOptions options = ONE_EPOCH;
    options.min_steps = 795;
    for (; options.seed < 4; options.seed++) {
        TrainResult result;
        AUTO(model_free) Model *model = trained(&result, &PAPER, &options);
        SUCCEEDS(model);
        assert_int_equal(result.steps, 800);
        assert_int_equal(result.sequences, 80 * TRAINING);
        assert_true(result.validation_loss < 0.8 * result.baseline_loss);
        check_output_range(model);
    }
}

static void threads_do_not_change_a_bit(void **) {
    // The second is large enough for its update to be shared too.
    const Shape shapes[] = {PAPER, {.inputs = 1, .targets = 1, .layers = 2, .widths = {64, 3}}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        TrainOptions options = ONE_EPOCH;
        options.epochs = 3;
        options.batch_size = 300;
        TrainResult expected, result;
        AUTO(model_free) Model *alone = trained(&expected, &shapes[i], &options);
        for (options.threads = 2; options.threads < 100; options.threads *= 5) {
            AUTO(model_free) Model *model = trained(&result, &shapes[i], &options);
            SUCCEEDS(alone && model);
            assert_memory_equal(model->parameters, alone->parameters, 4 * model->parameter_count);
            assert_true(result.validation_loss == expected.validation_loss);
        }
    }
}

static bool keep_best(void *context, const EpochReport *report, Error *) {
    EpochReport *best = context;
    if (report->validation_loss < best->validation_loss)
        *best = *report;
    return true;
}

static void early_stopping_returns_the_best_weights(void **) {
    EpochReport best = {.validation_loss = INFINITY};
    const TrainOptions options = {.epochs = 500,
                                  .patience = 3,
                                  .batch_size = 64,
                                  .learning_rate = 0.01,
                                  .on_epoch = keep_best,
                                  .context = &best};
    TrainResult result;
    AUTO(model_free) Model *model = trained(&result, &PAPER, &options);
    SUCCEEDS(model);
    assert_true(result.stopped_early);
    assert_int_equal(result.best_epoch, best.epoch);
    assert_int_equal(result.epochs, best.epoch + 3);
    AUTO(free) double *gradient = allocate(model->parameter_count, sizeof(double), &error);
    double loss;
    SUCCEEDS(gradient && reference_gradient(&loss, gradient, model, validation, &error));
    assert_true(fabs(loss - best.validation_loss) < 1e-6);
}

typedef struct {
    TrainState *state;
    int64_t epoch;
} Interruption;

static bool interrupt(void *context, const EpochReport *report, Error *err) {
    Interruption *at = context;
    if (report->epoch < at->epoch)
        return true;
    train_state_copy(at->state, report->state);
    FAIL(err, ERR_UNAVAILABLE, "interrupted");
}

static void a_run_interrupted_at_every_epoch_stops_early_with_the_same_bits(void **) {
    TrainOptions options = {.epochs = 500, .patience = 3, .batch_size = 64, .learning_rate = 0.01};
    TrainResult expected, result;
    AUTO(model_free) Model *whole = trained(&expected, &PAPER, &options);
    SUCCEEDS(whole);
    AUTO(train_state_free) TrainState *saved = train_state_create(whole, &error);
    SUCCEEDS(saved);
    Interruption at = {saved, 1};
    options.on_epoch = interrupt;
    options.context = &at;
    for (; at.epoch <= expected.epochs; at.epoch++, options.resume = saved)
        assert_null(trained(&result, &PAPER, &options));
    AUTO(model_free) Model *pieced = trained(&result, &PAPER, &options);
    SUCCEEDS(pieced);
    assert_true(result.stopped_early && result.validation_loss == expected.validation_loss);
    assert_int_equal(result.best_epoch, expected.best_epoch);
    assert_int_equal(result.sequences, expected.sequences);
    assert_memory_equal(pieced->parameters, whole->parameters,
                        whole->parameter_count * sizeof(float));
}

static void the_plateau_is_neither_an_end_nor_a_failure(void **) {
    const TrainOptions options = {
        .epochs = 6, .patience = 1, .batch_size = 64, .learning_rate = 1e-20};
    TrainResult result;
    AUTO(model_free) Model *model = trained(&result, &PAPER, &options);
    SUCCEEDS(model);
    assert_int_equal(result.best_epoch, 1);
    assert_int_equal(result.epochs, 6);
}

static void divergence_fails_with_advice(void **) {
    const double rates[] = {10, 1000, 1e38};
    for (size_t i = 0; i < 2 * COUNT_OF(rates); i++) {
        TrainOptions options = ONE_EPOCH;
        options.learning_rate = rates[i / 2];
        options.batch_size = i % 2 ? TRAINING : 64;
        options.threads = 2;
        AUTO(model_free) Model *model = trained(&(TrainResult){}, &PAPER, &options);
        assert_null(model);
        assert_int_equal(error.code, ERR_DIVERGED);
        assert_non_null(strstr(error.detail, "lower learning_rate"));
    }
}

static bool refuse(void *, const EpochReport *report, Error *err) {
    FAIL(err, ERR_NO_SPACE, "in epoch %d", (int)report->epoch);
}

static void a_failing_callback_ends_the_run(void **) {
    TrainOptions options = ONE_EPOCH;
    options.epochs = options.threads = 3;
    options.on_epoch = refuse;
    AUTO(model_free) Model *model = trained(&(TrainResult){}, &PAPER, &options);
    assert_null(model);
    assert_string_equal(error.detail, "in epoch 1");
}

static void one_event_gives_a_mid_grey_model(void **) {
    const Sequences one = {1, (uint32_t[]){0, 1}, (float[]){1}, (float[]){1}};
    AUTO(model_free) Model *model = random_model(&PAPER, 0);
    float latent;
    SUCCEEDS(train_model(model, &(TrainResult){}, &one, &one, &ONE_EPOCH, &error));
    SUCCEEDS(reference_encode(&latent, model, &one, &error));
    assert_true(fabs(model->scale[0] * latent + model->offset[0] - 0.55) < 1e-4);
}

static void the_guesses_lose_what_arithmetic_says(void **) {
    const Sequences three = {2, (uint32_t[]){0, 2, 3}, nullptr, (float[]){0, 0.5F, 1}};
    assert_true(baseline_loss(&three, 1) == 0.5 / 3);
    assert_true(constant_loss(&three, &three, 1) == 1.0 / 3);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_seed_learns_and_later_is_brighter),
        cmocka_unit_test(threads_do_not_change_a_bit),
        cmocka_unit_test(early_stopping_returns_the_best_weights),
        cmocka_unit_test(a_run_interrupted_at_every_epoch_stops_early_with_the_same_bits),
        cmocka_unit_test(the_plateau_is_neither_an_end_nor_a_failure),
        cmocka_unit_test(divergence_fails_with_advice),
        cmocka_unit_test(a_failing_callback_ends_the_run),
        cmocka_unit_test(one_event_gives_a_mid_grey_model),
        cmocka_unit_test(the_guesses_lose_what_arithmetic_says),
    };
    return cmocka_run_group_tests(tests, make_data, free_data);
}
