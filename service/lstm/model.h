// The Event-LSTM autoencoder's shape and weights, in PyTorch's layout and gate order (i, f, g, o).
//
//   encoder   inputs -> widths[0] -> ... -> widths[layers - 1]; the latent is the last h
//   decoder   the latent at every step -> widths[layers - 1] -> ... -> widths[0]
//   head      linear, widths[0] -> targets, at every step
#pragma once

#include <stdint.h>

#include "common/memory.h"

enum { MAX_LAYERS = 8, MAX_UNITS = 256 };
enum { GATE_I, GATE_F, GATE_G, GATE_O, GATES };

typedef struct {
    int inputs, targets; // values an event
    int layers;
    int widths[MAX_LAYERS];
} Shape;

typedef struct {
    int inputs, units;
    float *weight_ih; // [4 units, inputs]
    float *weight_hh; // [4 units, units]
    float *bias;      // [4 units]
} Layer;

typedef struct {
    Shape shape;
    size_t parameter_count;
    float *parameters; // one block; the layers and the head are views into it
    Layer encoder[MAX_LAYERS], decoder[MAX_LAYERS];
    float *head_weight; // [targets, widths[0]]
    float *head_bias;   // [targets]
    // An active pixel is clamp(scale * latent + offset, 1/255, 1). Fitted, not learned.
    float scale[MAX_UNITS], offset[MAX_UNITS];
} Model;

// Pixels' events. Sequence s is events [starts[s], starts[s + 1]), oldest first, and never empty.
typedef struct {
    size_t count;
    const uint32_t *starts; // [count + 1]
    const float *inputs;    // [events, shape.inputs]
    const float *targets;   // [events, shape.targets]; only training reads it
} Sequences;

static inline int shape_latent(const Shape *shape) {
    return shape->widths[shape->layers - 1];
}

// The encoder's layers and then the decoder's, for k in [0, 2 layers).
static inline const Layer *model_layer(const Model *model, int k) {
    return k < model->shape.layers ? &model->encoder[k] : &model->decoder[k - model->shape.layers];
}

static inline uint32_t sequence_length(const Sequences *sequences, size_t s) {
    return sequences->starts[s + 1] - sequences->starts[s];
}

static inline size_t sequences_events(const Sequences *sequences) {
    return sequences->starts[sequences->count] - sequences->starts[0];
}

// With zero weights, scale 1 and offset 0.
Model *model_create(const Shape *shape, Error *err);
void model_free(Model *model);
DEFINE_AUTO(Model, model_free)

// Draws the weights that training starts from.
void model_randomize(Model *model, uint64_t seed);

// Whether the latent has one unit for each target, and no layer is narrower.
bool shape_can_align(const Shape *shape);
// Makes the decoder lead latent unit j to target j alone, rising, and 0 to 0. The shape must allow
// it.
void model_align(Model *model);
