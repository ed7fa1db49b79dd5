// What the vector kernels take and give. One source, kernels_template.h, is built for each
// instruction set. Kernels trust their arguments.
#pragma once

#include "service/lstm/model.h"

enum {
    MAX_LANES = 16,  // floats in the widest vector; rows are padded to this for every variant
    TILE_LANES = 64, // the most sequences that the encoder steps together
    PACK_EVENTS = 256,
};

static inline int padded(int floats) {
    return (floats + MAX_LANES - 1) / MAX_LANES * MAX_LANES;
}

// A layer for encoding. Its terms are the bias, the inputs and the recurrent inputs, in that order.
// Weights are multiplied by -log2(e), and twice that for gate g, so that sums go straight into 2^x.
typedef struct {
    int inputs, units;
    float *by_unit; // [units, terms, GATES], for one sequence a lane
    float *by_term; // [padded(units) / MAX_LANES, terms, GATES, MAX_LANES], for one unit a lane
} EncoderLayer;

typedef struct {
    int count;
    EncoderLayer layers[MAX_LAYERS];
} EncoderLayers;

// Floats of working memory that encoding needs for each unit and input: a cell and two hidden
// states, for a tile and for a lone sequence.
enum { ENCODER_FLOATS_PER_UNIT = 3 * (TILE_LANES + MAX_LANES) };

enum {
    MAX_TABLE_LENGTH = 4,
    TABLE_MARGIN = 2, // nodes beyond 0 and 1, for the stencil and the error estimate
};

// The latent at evenly spaced inputs, for sequences of one length (table.h). A cell goes by the
// number of the node at its lower corner.
typedef struct {
    int length, cells, units;
    ptrdiff_t side, size; // nodes along an axis, and in all
    float *nodes;         // [units, size]; the last event's axis is the innermost
    bool *trusted;        // [size]
    bool resolved;        // false if the model is too rough for the table as a whole
} Table;

// The order of the gates in training. A first event has no cell to forget, and stops short of f.
enum { SLOT_I, SLOT_O, SLOT_G, SLOT_F };

// An LSTM layer or the head, for training: outputs = [inputs, recurrent inputs, 1] * weights.
typedef struct {
    int inputs, units, outputs; // the head has no units
    size_t at;                  // in weights and gradients: [inputs + units + 1, padded(outputs)]
    size_t transposed_at;       // in a tape: [outputs, padded(inputs) + padded(units)]
} Stage;

// The autoencoder, laid out for training. Padding is zero and stays zero.
typedef struct {
    int layers; // LSTM stages; the head follows them
    Stage stages[2 * MAX_LAYERS + 1];
    size_t size, transposed_size; // floats
    float *weights;
} Network;

// What the forward pass keeps of one layer. A row is an event.
typedef struct {
    float *gates;                                 // [PACK_EVENTS, gate_stride(units)]
    float *cell, *squashed, *hidden, *previous_h; // [PACK_EVENTS, padded(units)]
} LayerTape;

// Gates lie side by side without padding, and the last is read in whole vectors.
static inline int gate_stride(int units) {
    return padded((GATES - 1) * units + padded(units));
}

// One thread's working memory for training. Arrays have PACK_EVENTS rows.
typedef struct {
    LayerTape layers[2 * MAX_LAYERS];
    float *inputs, *latents, *d_outputs, *d_hidden, *d_cell;
    float *transposed; // [transposed_size]; a shared copy would cross between cores at every step
    float *block;      // owns all of the above
} Tape;

// Some of a set's sequences, longest first.
typedef struct {
    const Sequences *sequences;
    const uint32_t *indices;
    size_t count;
} Selection;

// One step of Adam, with its bias corrections folded in.
typedef struct {
    float *weights, *mean, *variance;
    const float *gradients; // [shards, size], added up in this order
    int shards;
    size_t size;
    float gradient_scale, step_size, deviation_scale;
} AdamStep;

static constexpr double ADAM_BETA1 = 0.9;
static constexpr double ADAM_BETA2 = 0.999;
static constexpr double ADAM_EPSILON = 1e-8;

typedef struct {
    // Writes the selected rows of latents.
    void (*encode)(float *latents, float *memory, const EncoderLayers *encoder,
                   Selection selection);
    // Writes the rows of latents that the table can answer for, among the `count` sequences in
    // `pending`. Leaves the others there and returns their number. `spare` has room for `count`.
    size_t (*look_up)(float *latents, const Table *table, const Sequences *sequences,
                      uint32_t *pending, uint32_t *spare, size_t count);
    // The sum of absolute errors over at most PACK_EVENTS events. Adds that sum's gradient to
    // `gradient`, unless it is null; for that, tape->transposed must be up to date.
    double (*backpropagate)(float *gradient, const Tape *tape, const Network *network,
                            Selection pack);
    // Updates weights [begin, end), both multiples of MAX_LANES.
    void (*adam)(const AdamStep *step, size_t begin, size_t end);
} Kernels;

extern const Kernels KERNELS_AVX512, KERNELS_AVX2, KERNELS_BASELINE;

// The variant that kernels_in_use() names.
const Kernels *kernels_select(Error *err);

// Writes `indices` to `sorted` with the longest sequence first.
void sort_longest_first(uint32_t *sorted, const uint32_t *indices, size_t count,
                        const Sequences *sequences);
