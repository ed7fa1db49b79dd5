// Seeded models and sequences for the unit tests of service/lstm.
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "common/random.h"
#include "service/lstm/model.h"

static Error error;

#define SUCCEEDS(call)                                                                             \
    do {                                                                                           \
        if (!(call)) {                                                                             \
            fail_msg("%s", error.detail);                                                          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static const Shape PAPER = {.inputs = 1, .targets = 1, .layers = 3, .widths = {16, 16, 1}};

static inline Model *random_model(const Shape *shape, uint64_t seed) {
    Model *model = model_create(shape, &error);
    SUCCEEDS(model);
    model_randomize(model, seed);
    return model;
}

// Mostly short sequences, as on a sensor, and one of `longest` events. Values rise from 0 towards 1
// within a sequence, and the targets are the same numbers as the inputs. Released with free().
static inline Sequences *random_sequences(const Shape *shape, size_t count, uint32_t longest,
                                          Random *random) {
    const size_t width = (size_t)MAX(shape->inputs, shape->targets);
    const uint32_t usual = MIN(longest, 300);
    size_t words = count + 1 + (count * usual + longest) * width;
    Sequences *sequences = allocate(1, sizeof(Sequences) + 4 * words, &error);
    SUCCEEDS(sequences);
    uint32_t *starts = (uint32_t *)(sequences + 1);
    float *values = (float *)(starts + count + 1);
    for (size_t s = 0; s < count; s++) {
        uint32_t length = (uint32_t)pow(usual + 1, pow(random_between(random, 0, 1), 3));
        starts[s + 1] = starts[s] + (s == count / 2 ? longest : length);
        double time = 0;
        for (size_t i = starts[s] * width, end = starts[s + 1] * width; i < end; i++) {
            time = 1 - (1 - time) * pow(random_between(random, 0, 1), 1 / (double)(end - i));
            values[i] = (float)time;
        }
    }
    *sequences = (Sequences){count, starts, values, values};
    return sequences;
}
