// LSTM-TS: the encoder's latent after a pixel's last event.
#include "service/grids/representation.h"

// The darkest value of an active pixel, so that it differs from an empty one in 8 bits too.
static constexpr float DARKEST = 1.0F / 255;

static Form form(const Settings *settings) {
    return (Form){settings->latent, settings->values == VALUES_RAW ? RANGE_SIGNED : RANGE_UNIT,
                  features_of(&settings->inputs)};
}

static bool compute(float *values, const Sequences *sequences, const Settings *settings,
                    Working *working, Error *err) {
    if (!working->encoder)
        TRY(working->encoder = encoder_scratch_create(settings->encoder, err));
    TRY(encoder_run(values, settings->encoder, working->encoder, sequences, err));
    if (settings->values == VALUES_RAW)
        return true;
    size_t latent = settings->latent;
    for (size_t unit = 0; unit < latent; unit++) {
        float scale = settings->model->scale[unit], offset = settings->model->offset[unit];
        for (size_t i = unit; i < sequences->count * latent; i += latent) {
            float value = MAX(scale * values[i] + offset, DARKEST);
            values[i] = MIN(value, 1);
        }
    }
    return true;
}

const Representation lstm_representation = {
    .uses_model = true, .option = "values", .form = form, .compute = compute};
