// A training run's losses, in bounded memory: every epoch of an ordinary run; of a longer one the
// first, then every second, fourth... and the latest.
#pragma once

#include <jansson.h>
#include <stdint.h>

enum { CURVE_POINTS = 2048 };

typedef struct {
    int64_t epoch; // from 1
    double training_loss, validation_loss;
} Loss;

typedef struct {
    Loss points[CURVE_POINTS + 1]; // one more for the latest
    size_t count;
} Curve;

// Whether a curve that ends at `last_epoch` holds `epoch`.
bool curve_keeps(int64_t epoch, int64_t last_epoch);
// False if the curve has got that far already, as when a resumed run repeats some epochs.
bool curve_add(Curve *curve, Loss loss);

// A curve as JSON is {"epochs", "training_loss", "validation_loss"}, three arrays of one length.
json_t *curve_to_json(const Loss *points, size_t count);
size_t curve_json_count(const json_t *curve);
Loss curve_json_at(const json_t *curve, size_t index);
