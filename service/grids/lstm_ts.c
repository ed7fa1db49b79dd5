// LSTM-TS: the encoder's latent after a pixel's last event.
#include "service/grids/representation.h"

// The darkest value of an active pixel, so that it differs from an empty one in 8 bits too.
static const float DARKEST = 1.0F / 255;

static size_t channels(const Settings *settings, size_t latent) {
    (void)settings;
    return latent;
}

static bool compute(float *values, const Groups *groups, const Settings *settings, Working *working,
                    Error *err) {
    if (!working->encoder)
        TRY(working->encoder = encoder_scratch_create(settings->encoder, err));
    Sequences sequences = groups_sequences(groups);
    TRY(encoder_run(values, settings->encoder, working->encoder, &sequences, err));
    if (settings->values == VALUES_RAW)
        return true;
    size_t latent = (size_t)shape_latent(&settings->model->shape);
    for (size_t unit = 0; unit < latent; unit++) {
        float scale = settings->model->scale[unit], offset = settings->model->offset[unit];
        for (size_t i = unit; i < sequences.count * latent; i += latent) {
            float value = MAX(scale * values[i] + offset, DARKEST);
            values[i] = MIN(value, 1);
        }
    }
    return true;
}

const Representation lstm_representation = {
    .uses_model = true, .channels = channels, .compute = compute};
