#include "service/lstm/network.h"

static int column_of(const Stage *stage, int output) {
    static const int SLOTS[GATES] = {
        [GATE_I] = SLOT_I, [GATE_F] = SLOT_F, [GATE_G] = SLOT_G, [GATE_O] = SLOT_O};
    const int units = stage->units;
    return units ? SLOTS[output / units] * units + output % units : output;
}

// Copies between a model's matrix [outputs, terms] and a stage's rows [terms, padded(outputs)].
// Returns the row after them.
static float *copy_terms(float *rows, float *matrix, const Stage *stage, int terms, bool to_model) {
    for (int term = 0; term < terms; term++, rows += padded(stage->outputs))
        for (int output = 0; output < stage->outputs; output++) {
            if (to_model)
                matrix[output * terms + term] = rows[column_of(stage, output)];
            else
                rows[column_of(stage, output)] = matrix[output * terms + term];
        }
    return rows;
}

// The head, as a layer without units, follows the LSTM layers.
static Layer stage_layer(const Model *model, int k) {
    if (k < 2 * model->shape.layers)
        return *model_layer(model, k);
    return (Layer){.inputs = model->shape.widths[0],
                   .weight_ih = model->head_weight,
                   .bias = model->head_bias};
}

static void copy_all(float *values, const Model *model, const Network *network, bool to_model) {
    for (int k = 0; k <= network->layers; k++) {
        const Stage *stage = &network->stages[k];
        Layer layer = stage_layer(model, k);
        float *rows = values + stage->at;
        rows = copy_terms(rows, layer.weight_ih, stage, layer.inputs, to_model);
        rows = copy_terms(rows, layer.weight_hh, stage, layer.units, to_model);
        copy_terms(rows, layer.bias, stage, 1, to_model);
    }
}

Network *network_create(const Model *model, Error *err) {
    AUTO(network_free) Network *network = NEW(Network, err);
    TRY(network);
    network->layers = 2 * model->shape.layers;
    for (int k = 0; k <= network->layers; k++) {
        Layer layer = stage_layer(model, k);
        int outputs = layer.units ? GATES * layer.units : model->shape.targets;
        network->stages[k] =
            (Stage){layer.inputs, layer.units, outputs, network->size, network->transposed_size};
        network->size += (size_t)(layer.inputs + layer.units + 1) * padded(outputs);
        network->transposed_size += (size_t)outputs * (padded(layer.inputs) + padded(layer.units));
    }
    TRY(network->weights = allocate_aligned(network->size, sizeof(float), err));
    copy_all(network->weights, model, network, false);
    return TAKE(network);
}

void network_free(Network *network) {
    if (!network)
        return;
    free(network->weights);
    free(network);
}

typedef float Quad __attribute__((vector_size(16)));

INLINE void transpose_four_by_four(float *to, ptrdiff_t to_stride, const float *from,
                                   ptrdiff_t from_stride) {
    Quad a = *(const Quad *)from, b = *(const Quad *)(from + from_stride);
    Quad c = *(const Quad *)(from + 2 * from_stride), d = *(const Quad *)(from + 3 * from_stride);
    Quad ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    Quad ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    Quad cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
    Quad cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    *(Quad *)to = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
    *(Quad *)(to + to_stride) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
    *(Quad *)(to + 2 * to_stride) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
    *(Quad *)(to + 3 * to_stride) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

// From `terms` rows of the stage's weights to as many columns.
static void transpose_terms(float *to, const float *from, Stage stage, int terms) {
    const ptrdiff_t to_stride = padded(stage.inputs) + padded(stage.units);
    const ptrdiff_t from_stride = padded(stage.outputs);
    int term = 0;
    for (; term + 4 <= terms && stage.outputs % 4 == 0; term += 4)
        for (int output = 0; output < stage.outputs; output += 4)
            transpose_four_by_four(to + output * to_stride + term, to_stride,
                                   from + term * from_stride + output, from_stride);
    for (; term < terms; term++)
        for (int output = 0; output < stage.outputs; output++)
            to[output * to_stride + term] = from[term * from_stride + output];
}

void tape_transpose(const Tape *tape, const Network *network) {
    // Another core has just written them.
    for (size_t at = 0; at < network->size; at += MAX_LANES)
        __builtin_prefetch(network->weights + at);
    for (int k = 0; k <= network->layers; k++) {
        const Stage stage = network->stages[k];
        const float *from = network->weights + stage.at;
        float *to = tape->transposed + stage.transposed_at;
        transpose_terms(to, from, stage, stage.inputs);
        transpose_terms(to + padded(stage.inputs), from + stage.inputs * padded(stage.outputs),
                        stage, stage.units);
    }
}

void network_export(Model *model, const Network *network, float *values) {
    copy_all(values, model, network, true);
}

static float *next_rows(const Tape *tape, size_t *floats, int stride) {
    float *rows = tape->block ? tape->block + *floats : nullptr;
    // One more cache line, so that the same row of different arrays falls into different sets.
    *floats += (size_t)PACK_EVENTS * stride + MAX_LANES;
    return rows;
}

// Counts the floats and, once they are allocated, points the arrays into them.
static size_t lay_out_tape(Tape *tape, const Network *network) {
    size_t floats = 0;
    int widest = 0;
    for (int k = 0; k < network->layers; k++) {
        int units = network->stages[k].units;
        LayerTape *layer = &tape->layers[k];
        layer->gates = next_rows(tape, &floats, gate_stride(units));
        layer->cell = next_rows(tape, &floats, padded(units));
        layer->squashed = next_rows(tape, &floats, padded(units));
        layer->hidden = next_rows(tape, &floats, padded(units));
        layer->previous_h = next_rows(tape, &floats, padded(units));
        widest = MAX(widest, padded(units));
    }
    int targets = padded(network->stages[network->layers].outputs);
    tape->inputs = next_rows(tape, &floats, network->stages[0].inputs);
    tape->latents = next_rows(tape, &floats, widest);
    tape->d_outputs = next_rows(tape, &floats, MAX(GATES * widest, targets));
    tape->d_hidden = next_rows(tape, &floats, widest);
    tape->d_cell = next_rows(tape, &floats, widest);
    tape->transposed = tape->block ? tape->block + floats : nullptr;
    return floats + network->transposed_size;
}

bool tape_init(Tape *tape, const Network *network, Error *err) {
    *tape = (Tape){};
    TRY(tape->block = allocate_aligned(lay_out_tape(tape, network), sizeof(float), err));
    lay_out_tape(tape, network);
    return true;
}
