// Every kernel variant that this processor runs, against the reference.
#include "service/lstm/encoder.h"
#include "service/lstm/reference.h"
#include "service/lstm/vector.h"
#include "tests/support/kernel_gradient.h"
#include "tests/support/lstm_cases.h"

static void use_variant(void **name) {
    setenv("EVENT_LSTM_KERNELS", *name, 1);
    if (!kernels_in_use(&error))
        skip();
    assert_string_equal(kernels_in_use(&error), *name);
}

// Widths on both sides of every vector size, and both limits in the first two cases.
static Shape random_shape(int number, Random *random) {
    static const int WIDTHS[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 33};
    if (number == 0)
        return (Shape){.inputs = 2, .targets = 17, .layers = 1, .widths = {MAX_UNITS}};
    Shape shape = {.inputs = 1 + (int)random_below(random, 5),
                   .targets = 1 + (int)random_below(random, 3),
                   .layers = number == 1 ? MAX_LAYERS : 1 + (int)random_below(random, 3)};
    for (int k = 0; k < shape.layers; k++)
        shape.widths[k] = WIDTHS[random_below(random, COUNT_OF(WIDTHS))];
    return shape;
}

static float *encoded(const Model *model, const Sequences *sequences) {
    AUTO(encoder_free) Encoder *encoder = encoder_create(model, &error);
    SUCCEEDS(encoder);
    AUTO(encoder_scratch_free) EncoderScratch *scratch = encoder_scratch_create(encoder, &error);
    float *latents = allocate(sequences->count * shape_latent(&model->shape), 4, &error);
    SUCCEEDS(scratch && latents && encoder_run(latents, encoder, scratch, sequences, &error));
    return latents;
}

static void assert_near(double value, double expected, double tolerance) {
    if (!(fabs(value - expected) <= tolerance))
        fail_msg("%.9g is not within %g of %.9g", value, tolerance, expected);
}

static void check_encoding(const Model *model, const Sequences *sequences) {
    size_t count = sequences->count * shape_latent(&model->shape);
    AUTO(free) float *latents = encoded(model, sequences);
    AUTO(free) float *expected = allocate(count, sizeof(float), &error);
    SUCCEEDS(expected && reference_encode(expected, model, sequences, &error));
    for (size_t i = 0; i < count; i++)
        assert_near(latents[i], expected[i], 2e-6);
}

static void encodings_match_the_reference(void **variant) {
    use_variant(variant);
    Random random = {1};
    for (int number = 0; number < 30; number++) {
        Shape shape = random_shape(number, &random);
        size_t count = 1 + random_below(&random, number ? 150 : 10);
        uint32_t longest = 1 + (uint32_t)random_below(&random, number ? 40 : 8);
        AUTO(model_free) Model *model = random_model(&shape, (uint64_t)number);
        AUTO(free) Sequences *sequences = random_sequences(&shape, count, longest, &random);
        check_encoding(model, sequences);
    }
}

static void a_hot_pixel_matches_the_reference(void **variant) {
    use_variant(variant);
    AUTO(model_free) Model *model = random_model(&PAPER, 2);
    AUTO(free) Sequences *sequences = random_sequences(&PAPER, 70, 40000, &(Random){2});
    check_encoding(model, sequences);
}

static void saturated_gates_match_the_reference(void **variant) {
    use_variant(variant);
    AUTO(model_free) Model *model = random_model(&PAPER, 3);
    for (int row = 0; row < GATES * PAPER.widths[0]; row++)
        model->encoder[0].bias[row] *= row % 3 ? 1e3F : 1e30F;
    AUTO(free) Sequences *sequences = random_sequences(&PAPER, 70, 200, &(Random){3});
    check_encoding(model, sequences);
}

static void a_sequence_gives_the_same_bits_alone(void **variant) {
    use_variant(variant);
    const Shape shape = {.inputs = 2, .targets = 1, .layers = 2, .widths = {17, 3}};
    AUTO(model_free) Model *model = random_model(&shape, 4);
    // The first has lengths that are sorted by comparing; the second, more than one block.
    const size_t counts[] = {300, 40000}, longest[] = {400, 3};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        AUTO(free) Sequences *all = random_sequences(&shape, counts[i], longest[i], &(Random){4});
        AUTO(free) float *together = encoded(model, all);
        for (size_t s = 0; s < all->count; s += all->count / 300) {
            AUTO(free) float *alone =
                encoded(model, &(Sequences){1, all->starts + s, all->inputs, nullptr});
            assert_memory_equal(alone, together + 3 * s, 3 * sizeof(float));
        }
    }
}

static void gradients_match_the_reference(void **variant) {
    use_variant(variant);
    Random random = {5};
    for (int number = 0; number < 25; number++) {
        Shape shape = random_shape(number, &random);
        size_t count = 1 + random_below(&random, number ? 80 : 4);
        uint32_t longest = 1 + (uint32_t)random_below(&random, number ? 64 : 6);
        AUTO(model_free) Model *model = random_model(&shape, (uint64_t)number);
        AUTO(model_free) Model *gradient = random_model(&shape, 0);
        AUTO(free) Sequences *sequences = random_sequences(&shape, count, longest, &random);
        AUTO(free) double *expected = allocate(model->parameter_count, sizeof(double), &error);
        double loss, expected_loss;
        SUCCEEDS(expected &&
                 reference_gradient(&expected_loss, expected, model, sequences, &error));
        SUCCEEDS(kernel_gradient(&loss, gradient, model, sequences, &error));
        assert_near(loss, expected_loss, 1e-6);
        for (size_t i = 0; i < model->parameter_count; i++)
            assert_near(gradient->parameters[i], expected[i], 1e-7 + 1e-4 * fabs(expected[i]));
    }
}

static void subnormals_are_flushed_within_a_scope(void **) {
    volatile float smallest_normal = 0x1p-126F, half = 0.5F, within, after;
    {
        FLUSH_SUBNORMALS;
        within = smallest_normal * half;
    }
    after = smallest_normal * half;
    assert_true(within == 0 && after > 0);
}

static void an_unknown_variant_is_refused(void **) {
    setenv("EVENT_LSTM_KERNELS", "mmx", 1);
    assert_null(kernels_in_use(&error));
    assert_non_null(strstr(error.detail, "'mmx'"));
}

static void a_shape_past_the_limits_is_refused(void **) {
    const Shape shapes[] = {
        {1, 1, 0, {1}}, {1, 1, MAX_LAYERS + 1, {1}}, {1, 1, 1, {MAX_UNITS + 1}}, {0, 1, 1, {1}}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        assert_null(model_create(&shapes[i], &error));
        assert_int_equal(error.code, ERR_INVALID);
    }
}

#define ON(test, variant) {#test " (" variant ")", test, nullptr, nullptr, variant}
#define ON_EVERY_VARIANT(test) ON(test, "avx512"), ON(test, "avx2"), ON(test, "baseline")

int main() {
    const struct CMUnitTest tests[] = {
        ON_EVERY_VARIANT(encodings_match_the_reference),
        ON_EVERY_VARIANT(a_hot_pixel_matches_the_reference),
        ON_EVERY_VARIANT(saturated_gates_match_the_reference),
        ON_EVERY_VARIANT(a_sequence_gives_the_same_bits_alone),
        ON_EVERY_VARIANT(gradients_match_the_reference),
        cmocka_unit_test(subnormals_are_flushed_within_a_scope),
        cmocka_unit_test(an_unknown_variant_is_refused),
        cmocka_unit_test(a_shape_past_the_limits_is_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
