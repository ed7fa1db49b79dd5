#include "service/lstm/network.h"

// Copies between a model's matrix [outputs, terms] and a stage's rows [terms, padded(outputs)].
// Returns the row after them.
static float *copy_terms(float *rows, float *matrix, int outputs, int terms, bool to_model) {
    for (int term = 0; term < terms; term++, rows += padded(outputs))
        for (int output = 0; output < outputs; output++) {
            if (to_model)
                matrix[output * terms + term] = rows[output];
            else
                rows[output] = matrix[output * terms + term];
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
        rows = copy_terms(rows, layer.weight_ih, stage->outputs, layer.inputs, to_model);
        rows = copy_terms(rows, layer.weight_hh, stage->outputs, layer.units, to_model);
        copy_terms(rows, layer.bias, stage->outputs, 1, to_model);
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
    TRY(network->transposed = allocate_aligned(network->transposed_size, sizeof(float), err));
    copy_all(network->weights, model, network, false);
    for (int k = 0; k <= network->layers; k++)
        network_transpose(network, k);
    return TAKE(network);
}

void network_free(Network *network) {
    if (!network)
        return;
    free(network->weights);
    free(network->transposed);
    free(network);
}

void network_transpose(Network *network, int k) {
    const Stage stage = network->stages[k];
    const int stride = padded(stage.inputs) + padded(stage.units);
    const float *row = network->weights + stage.at;
    for (int term = 0; term < stage.inputs + stage.units; term++, row += padded(stage.outputs)) {
        int column = term < stage.inputs ? term : padded(stage.inputs) + term - stage.inputs;
        float *to = network->transposed + stage.transposed_at + column;
        for (int output = 0; output < stage.outputs; output++, to += stride)
            *to = row[output];
    }
}

void network_export(Model *model, const Network *network, float *values) {
    copy_all(values, model, network, true);
}

static float *next_rows(const Tape *tape, size_t *floats, int stride) {
    float *rows = tape->block ? tape->block + *floats : NULL;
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
    return floats;
}

bool tape_init(Tape *tape, const Network *network, Error *err) {
    *tape = (Tape){0};
    TRY(tape->block = allocate_aligned(lay_out_tape(tape, network), sizeof(float), err));
    lay_out_tape(tape, network);
    return true;
}
