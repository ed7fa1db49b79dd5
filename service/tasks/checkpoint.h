// model.h5: a model with how it was made.
#pragma once

#include <jansson.h>

#include "service/grids/features.h"
#include "service/lstm/model.h"
#include "service/tasks/curve.h"
#include "storage/h5.h"

typedef ARRAY(float) History; // one value an epoch; may be empty

typedef struct {
    Model *model;
    FeatureList inputs, targets;
    json_t *spec; // the resolved train spec; an empty object if the file has none
    History training_loss, validation_loss;
} Checkpoint;

static inline Loss checkpoint_loss(const Checkpoint *checkpoint, int64_t epoch) {
    return (Loss){epoch, checkpoint->training_loss.items[epoch - 1],
                  checkpoint->validation_loss.items[epoch - 1]};
}

// Checks names, version, shapes and finiteness; a file that fails is ERR_UNREADABLE.
Checkpoint *checkpoint_read(const char *path, Error *err);
// The same checkpoint always gives the same bytes.
bool checkpoint_write(const Checkpoint *checkpoint, const char *path, Error *err);
// The same into a new, open file, to which the caller can add.
bool checkpoint_write_into(hid_t file, const Checkpoint *checkpoint, Error *err);
void checkpoint_free(Checkpoint *checkpoint);
DEFINE_AUTO(Checkpoint, checkpoint_free)

// {"layers", "inputs", "targets", "parameters", "validation_loss" (or null), "spec"}
json_t *checkpoint_describe(const char *path, Error *err);
