// An encoder with tables must stay within 1e-4 of one without, however rough its model is.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "common/random.h"
#include "service/lstm/encoder.h"

enum { SEQUENCES = 40000, LONGEST = 5 };

static uint32_t starts[SEQUENCES + 1];
static float inputs[SEQUENCES * LONGEST];

// Mostly rising within [0, 1], with ties and both ends; a few are out of order or out of range.
static Sequences draw_sequences(Random *random) {
    for (size_t s = 0; s < SEQUENCES; s++) {
        starts[s + 1] = starts[s] + 1 + (uint32_t)random_below(random, LONGEST);
        double u = 0;
        for (uint32_t i = starts[s]; i < starts[s + 1]; i++) {
            u = fmin(fmax(u + random_between(random, -0.1, 0.6), u), 1);
            inputs[i] = (float)(s % 100 ? u : random_between(random, -0.5, 1.5));
        }
    }
    return (Sequences){SEQUENCES, starts, inputs, nullptr};
}

static float *encode(const Model *model, const Sequences *sequences, uint64_t events) {
    Error err;
    AUTO(encoder_free) Encoder *encoder = encoder_create(model, &err);
    assert_true(encoder_add_tables(encoder, model, events, 3, &err));
    AUTO(encoder_scratch_free) EncoderScratch *scratch = encoder_scratch_create(encoder, &err);
    float *latents = allocate(SEQUENCES, sizeof(float) * (size_t)shape_latent(&model->shape), &err);
    assert_true(encoder_run(latents, encoder, scratch, sequences, &err));
    return latents;
}

// Returns the share of values that came from a table, as far as their bits tell.
static double compare(Shape shape, float gain, float scale, uint64_t seed) {
    Error err;
    AUTO(model_free) Model *model = model_create(&shape, &err);
    model_randomize(model, seed);
    for (size_t i = 0; i < model->parameter_count; i++)
        model->parameters[i] *= gain;
    size_t units = (size_t)shape_latent(&shape), differing = 0;
    for (size_t unit = 0; unit < units; unit++)
        model->scale[unit] = scale;
    Sequences sequences = draw_sequences(&(Random){seed});
    AUTO(free) float *exact = encode(model, &sequences, 0);
    AUTO(free) float *quick = encode(model, &sequences, UINT64_MAX);
    for (size_t i = 0; i < SEQUENCES * units; i++) {
        assert_true(fabsf(scale * (quick[i] - exact[i])) < 1e-4F);
        differing += quick[i] != exact[i];
    }
    return (double)differing / (double)(SEQUENCES * units);
}

static void a_smooth_model_uses_its_tables(void **) {
    assert_true(compare((Shape){1, 1, 3, {16, 16, 1}}, 1, 2, 1) > 0.5);
    assert_true(compare((Shape){1, 1, 2, {9, 3}}, 1, -8, 2) > 0.5);
}

static void a_rough_model_stays_accurate(void **) {
    for (uint64_t seed = 0; seed < 42; seed++)
        compare((Shape){1, 1, 3, {8, 6, 1 + (int)seed % 2}}, powf(1.5F, (float)seed / 3 + 1),
                seed % 3 ? 1 : 32, seed);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_smooth_model_uses_its_tables),
                                       cmocka_unit_test(a_rough_model_stays_accurate)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
