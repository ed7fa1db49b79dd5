#include "service/lstm/statistics.h"

#include <math.h>

#include "service/lstm/encoder.h"

enum { SAMPLE_SIZE = 8192 }; // puts a percentile within about 0.1% of its rank

static constexpr double DARKEST = 0.1;
static constexpr double BRIGHTEST = 1;
static constexpr double OUTLIER_SHARE = 0.005; // at each end
// Scale multiplies the latent's rounding error too, and must leave it well below 1e-4.
static constexpr double MAX_SCALE = 32;

double baseline_loss(const Sequences *sequences, int targets) {
    double sum = 0;
    for (size_t s = 0; s < sequences->count; s++) {
        const float *values = sequences->targets + (size_t)sequences->starts[s] * targets;
        size_t length = sequence_length(sequences, s);
        for (int i = 0; i < targets; i++) {
            double total = 0;
            for (size_t t = 0; t < length; t++)
                total += values[t * targets + i];
            for (size_t t = 0; t < length; t++)
                sum += fabs(values[t * targets + i] - total / (double)length);
        }
    }
    return sum / ((double)sequences_events(sequences) * targets);
}

static int compare_floats(const void *left, const void *right) {
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

// Sorts an even sample of one column of `rows` into `sample`, and returns its size.
static size_t sort_column(float *sample, const float *column, size_t rows, int columns) {
    size_t count = MIN(rows, SAMPLE_SIZE);
    for (size_t i = 0; i < count; i++)
        sample[i] = column[i * rows / count * columns];
    qsort(sample, count, sizeof *sample, compare_floats);
    return count;
}

double constant_loss(const Sequences *training, const Sequences *validation, int targets) {
    const float *known = training->targets + (size_t)training->starts[0] * targets;
    const float *unseen = validation->targets + (size_t)validation->starts[0] * targets;
    const size_t events = sequences_events(validation);
    double sum = 0;
    for (int i = 0; i < targets; i++) {
        float sample[SAMPLE_SIZE];
        float median =
            sample[sort_column(sample, known + i, sequences_events(training), targets) / 2];
        for (size_t event = 0; event < events; event++)
            sum += fabsf(unseen[event * targets + i] - median);
    }
    return sum / ((double)events * targets);
}

// Whether a latent unit falls as the mean of its sequence's inputs[0] rises.
static bool falls_with_time(const float *column, const Shape *shape, const Sequences *sequences) {
    double times = 0, latents = 0, products = 0;
    for (size_t s = 0; s < sequences->count; s++) {
        double time = 0, latent = column[s * shape_latent(shape)];
        for (size_t event = sequences->starts[s]; event < sequences->starts[s + 1]; event++)
            time += sequences->inputs[event * shape->inputs];
        time /= sequence_length(sequences, s);
        times += time;
        latents += latent;
        products += time * latent;
    }
    return products * (double)sequences->count < times * latents;
}

bool fit_output(Model *model, const Sequences *training, bool aligned, Error *err) {
    const int units = shape_latent(&model->shape);
    AUTO(encoder_free) Encoder *encoder = encoder_create(model, err);
    TRY(encoder);
    AUTO(encoder_scratch_free) EncoderScratch *scratch = encoder_scratch_create(encoder, err);
    TRY(scratch);
    AUTO(free) float *latents = allocate(training->count, units * sizeof(float), err);
    TRY(latents && encoder_run(latents, encoder, scratch, training, err));
    for (int unit = 0; unit < units; unit++) {
        float sample[SAMPLE_SIZE];
        size_t count = sort_column(sample, latents + unit, training->count, units);
        size_t outliers = (size_t)(OUTLIER_SHARE * (double)count);
        double low = sample[outliers], high = sample[count - 1 - outliers];
        if (aligned) {
            low = fmin(low, 0);
            model->scale[unit] = (float)(BRIGHTEST / fmax(high - low, BRIGHTEST / MAX_SCALE));
            model->offset[unit] = (float)(-model->scale[unit] * low);
            continue;
        }
        double scale = (BRIGHTEST - DARKEST) / fmax(high - low, (BRIGHTEST - DARKEST) / MAX_SCALE);
        if (falls_with_time(latents + unit, &model->shape, training))
            scale = -scale;
        model->scale[unit] = (float)scale;
        model->offset[unit] = (float)((DARKEST + BRIGHTEST - scale * (low + high)) / 2);
    }
    return true;
}
