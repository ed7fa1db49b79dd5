// The trainer's kernels. A batch is small and its lengths are mixed, so lanes hold units, not
// sequences, and every event is one row of a matrix: first events, then second events, and so on.
// No sequence is padded. reference.c has the same equations in plain form.
#pragma once

#include <string.h>

#include "service/lstm/kernel_multiply.h"

// Step t of the s-th longest sequence is row first[t] + s, for s below live[t].
typedef struct {
    const Network *network;
    const Tape *tape;
    float *gradient;
    Selection pack;
    int steps, rows;
    int first[PACK_EVENTS + 1], live[PACK_EVENTS + 1];
} Pass;

static int pack_length(const Pass *pass, int s) {
    return (int)sequence_length(pass->pack.sequences, pass->pack.indices[s]);
}

static size_t pack_event(const Pass *pass, int s, int t) {
    return (size_t)pass->pack.sequences->starts[pass->pack.indices[s]] + (size_t)t;
}

static void number_rows(Pass *pass) {
    pass->steps = pack_length(pass, 0);
    for (int t = 0, live = (int)pass->pack.count; t <= pass->steps; t++) {
        while (live > 0 && pack_length(pass, live - 1) <= t)
            live--;
        pass->first[t] = pass->rows;
        pass->live[t] = live;
        pass->rows += live;
    }
}

// A stage's rows in the weights or the gradient, from the given term on.
INLINE Rows terms_from(float *block, const Stage *stage, int term) {
    return rows_from((Rows){block + stage->at, padded(stage->outputs)}, term);
}

INLINE Rows transposed_from(const Tape *tape, const Stage *stage, int column) {
    return (Rows){tape->transposed + stage->transposed_at + column,
                  padded(stage->inputs) + padded(stage->units)};
}

static Rows stage_inputs(const Pass *pass, int k) {
    const Tape *tape = pass->tape;
    int inputs = pass->network->stages[k].inputs;
    if (k == 0)
        return (Rows){tape->inputs, inputs};
    return (Rows){k == pass->network->layers / 2 ? tape->latents : tape->layers[k - 1].hidden,
                  padded(inputs)};
}

// Rows that use as many of a stage's outputs.
typedef struct {
    int first, rows, outputs;
} Band;

// From row `first` on. First events form a band of their own if leaving out gate f saves a vector.
INLINE Band band_from(const Pass *pass, const Stage *stage, int first) {
    int without_f = stage->outputs - stage->units;
    if (first == 0 && vectors_for(without_f) < vectors_for(stage->outputs))
        return (Band){0, pass->live[0], without_f};
    return (Band){first, pass->rows - first, stage->outputs};
}

// outputs = bias + inputs * weights, for all steps at once.
static void project(Rows outputs, const Pass *pass, int k) {
    const Stage *stage = &pass->network->stages[k];
    float *weights = pass->network->weights;
    Rows bias = {terms_from(weights, stage, stage->inputs + stage->units).values, 0};
    for (int row = 0; row < pass->rows;) {
        Band band = band_from(pass, stage, row);
        multiply(&(Product){rows_from(outputs, row), bias, rows_from(stage_inputs(pass, k), row),
                            terms_from(weights, stage, 0), band.rows, band.outputs, stage->inputs,
                            false});
        row += band.rows;
    }
}

// Adds to the gradient of `terms` rows of weights, which multiplied `values` in the band's rows.
static void add_gradient(const Pass *pass, const Stage *stage, int term, int terms, Rows values,
                         Rows d_outputs, Band band) {
    Rows sums = terms_from(pass->gradient, stage, term);
    multiply(&(Product){sums, sums, rows_from(values, band.first), rows_from(d_outputs, band.first),
                        terms, band.outputs, band.rows, true});
}

// Leaves the gradient of the band's inputs in tape->d_hidden.
static void pass_gradient_down(const Pass *pass, const Stage *stage, Rows d_outputs, Band band) {
    Rows d_inputs = rows_from((Rows){pass->tape->d_hidden, padded(stage->inputs)}, band.first);
    d_outputs = rows_from(d_outputs, band.first);
    if (stage->inputs == 1 && band.outputs > LANES)
        multiply_by_column(d_inputs, d_outputs, pass->network->weights + stage->at, band.rows,
                           band.outputs);
    else
        multiply(&(Product){d_inputs, (Rows){}, d_outputs, transposed_from(pass->tape, stage, 0),
                            band.rows, stage->inputs, band.outputs, false});
}

static void project_backward(const Pass *pass, int k, Rows d_outputs) {
    const Stage *stage = &pass->network->stages[k];
    float one = 1;
    for (int row = 0; row < pass->rows;) {
        Band band = band_from(pass, stage, row);
        add_gradient(pass, stage, 0, stage->inputs, stage_inputs(pass, k), d_outputs, band);
        add_gradient(pass, stage, stage->inputs + stage->units, 1, (Rows){&one, 0}, d_outputs,
                     band);
        if (k > 0)
            pass_gradient_down(pass, stage, d_outputs, band);
        row += band.rows;
    }
}

// The sigmoid where gain is 1, and tanh where it is 2.
INLINE Vec squash(Vec x, Vec gain) {
    return gain / (1 + vec_exp2(x * (gain * (float)-M_LOG2E))) + (1 - gain);
}

static void activate_gates(Rows gates, int rows, int outputs, int units) {
    static const uint32_t LANE[MAX_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    VecBits lane;
    memcpy(&lane, LANE, sizeof lane);
    for (int column = 0; column < outputs; column += LANES) {
        VecBits in_g = (VecBits)(lane + (uint32_t)(column - SLOT_G * units) < (uint32_t)units);
        Vec gain = 1 + (Vec)(in_g & (VecBits)vec_splat(1));
        for (int row = 0; row < rows; row++) {
            float *at = row_of(gates, row) + column;
            vec_store(at, squash(vec_load(at), gain));
        }
    }
}

// Lanes past the last unit hold bounded values that nothing reads, and their gradients are zero.
static void cells_forward(const Pass *pass, LayerTape tape, int units, int t) {
    const int stride = padded(units), live = pass->live[t], next_live = pass->live[t + 1];
    const int first = pass->first[t], back = t ? pass->live[t - 1] * stride : 0;
    for (int unit = 0; unit < units; unit += LANES)
        for (int s = 0; s < live; s++) {
            const float *gates = tape.gates + (first + s) * gate_stride(units) + unit;
            int at = (first + s) * stride + unit;
            Vec cell = vec_load(gates + SLOT_I * units) * vec_load(gates + SLOT_G * units);
            if (t > 0)
                cell = vec_fma(vec_load(gates + SLOT_F * units), vec_load(tape.cell + at - back),
                               cell);
            Vec squashed = squash(cell, vec_splat(2));
            Vec hidden = vec_load(gates + SLOT_O * units) * squashed;
            vec_store(tape.cell + at, cell);
            vec_store(tape.squashed + at, squashed);
            vec_store(tape.hidden + at, hidden);
            if (s < next_live)
                vec_store(tape.previous_h + at + live * stride, hidden);
        }
}

INLINE Vec sigmoid_slope(Vec sigmoid) {
    return sigmoid * (1 - sigmoid);
}

INLINE Vec tanh_slope(Vec tanh) {
    return vec_fma(-tanh, tanh, vec_splat(1));
}

static void cells_backward(const Pass *pass, LayerTape tape, int units, int t) {
    const int stride = padded(units), live = pass->live[t], next_live = pass->live[t + 1];
    const int first = pass->first[t], back = t ? pass->live[t - 1] * stride : 0;
    const float *d_hidden = pass->tape->d_hidden;
    float *d_cells = pass->tape->d_cell, *d_outputs = pass->tape->d_outputs;
    for (int s = 0; s < live; s++) {
        const float *gates = tape.gates + (first + s) * gate_stride(units);
        float *d_gates = d_outputs + (first + s) * gate_stride(units);
        vec_store(d_gates + (vectors_for(GATES * units) - 1) * LANES, vec_splat(0));
        // A gate's last vector spills into the next gate, so it is stored first.
        for (int unit = (vectors_for(units) - 1) * LANES; unit >= 0; unit -= LANES) {
            int at = (first + s) * stride + unit;
            Vec i = vec_load(gates + SLOT_I * units + unit),
                f = vec_load(gates + SLOT_F * units + unit);
            Vec g = vec_load(gates + SLOT_G * units + unit),
                o = vec_load(gates + SLOT_O * units + unit);
            Vec squashed = vec_load(tape.squashed + at), d_h = vec_load(d_hidden + at);
            Vec previous = t > 0 ? vec_load(tape.cell + at - back) : vec_splat(0);
            Vec d_c = s < next_live ? vec_load(d_cells + s * stride + unit) : vec_splat(0);
            d_c = vec_fma(d_h * o, tanh_slope(squashed), d_c);
            vec_store(d_cells + s * stride + unit, d_c * f);
            vec_store(d_gates + SLOT_I * units + unit, d_c * g * sigmoid_slope(i));
            vec_store(d_gates + SLOT_O * units + unit, d_h * squashed * sigmoid_slope(o));
            vec_store(d_gates + SLOT_G * units + unit, d_c * i * tanh_slope(g));
            vec_store(d_gates + SLOT_F * units + unit, d_c * previous * sigmoid_slope(f));
        }
    }
}

static void layer_forward(const Pass *pass, int k) {
    const Stage *stage = &pass->network->stages[k];
    const LayerTape *tape = &pass->tape->layers[k];
    Rows gates = {tape->gates, gate_stride(stage->units)};
    Rows previous_h = {tape->previous_h, padded(stage->units)};
    project(gates, pass, k);
    for (int t = 0; t < pass->steps; t++) {
        Rows now = rows_from(gates, pass->first[t]);
        if (t > 0)
            multiply(&(Product){now, now, rows_from(previous_h, pass->first[t]),
                                terms_from(pass->network->weights, stage, stage->inputs),
                                pass->live[t], stage->outputs, stage->units, false});
        activate_gates(now, pass->live[t], band_from(pass, stage, pass->first[t]).outputs,
                       stage->units);
        cells_forward(pass, *tape, stage->units, t);
    }
}

// Replaces the gradient of the layer's hidden states, in tape->d_hidden, by that of its inputs.
static void layer_backward(const Pass *pass, int k) {
    const Stage *stage = &pass->network->stages[k];
    const LayerTape *tape = &pass->tape->layers[k];
    Rows d_gates = {pass->tape->d_outputs, gate_stride(stage->units)};
    Rows d_hidden = {pass->tape->d_hidden, padded(stage->units)};
    for (int t = pass->steps - 1; t > 0; t--) {
        cells_backward(pass, *tape, stage->units, t);
        Rows before = rows_from(d_hidden, pass->first[t - 1]);
        multiply(&(Product){before, before, rows_from(d_gates, pass->first[t]),
                            transposed_from(pass->tape, stage, padded(stage->inputs)),
                            pass->live[t], stage->units, stage->outputs, false});
    }
    cells_backward(pass, *tape, stage->units, 0);
    add_gradient(pass, stage, stage->inputs, stage->units,
                 (Rows){tape->previous_h, padded(stage->units)}, d_gates,
                 band_from(pass, stage, pass->first[1]));
    project_backward(pass, k, d_gates);
}

static void gather_inputs(const Pass *pass) {
    const int inputs = pass->network->stages[0].inputs;
    for (int i = 0; i < inputs; i++)
        for (int t = 0; t < pass->steps; t++)
            for (int s = 0; s < pass->live[t]; s++)
                pass->tape->inputs[(pass->first[t] + s) * inputs + i] =
                    pass->pack.sequences->inputs[pack_event(pass, s, t) * inputs + i];
}

// Every step of decoder layer k reads the last hidden state of the layer before it.
static void repeat_latents(const Pass *pass, int k) {
    const int units = pass->network->stages[k].inputs;
    Rows hidden = {pass->tape->layers[k - 1].hidden, padded(units)},
         latents = stage_inputs(pass, k);
    for (int s = 0; s < pass->live[0]; s++)
        for (int unit = 0, last = pack_length(pass, s) - 1; unit < units; unit += LANES) {
            Vec latent = vec_load(row_of(hidden, pass->first[last] + s) + unit);
            for (int t = 0; t <= last; t++)
                vec_store(row_of(latents, pass->first[t] + s) + unit, latent);
        }
}

static void repeat_latents_backward(const Pass *pass, int k) {
    const int units = pass->network->stages[k].inputs;
    Rows d_hidden = {pass->tape->d_hidden, padded(units)};
    for (int t = 1; t < pass->steps; t++)
        for (int s = 0; s < pass->live[t]; s++)
            for (int unit = 0; unit < units; unit += LANES) {
                float *before = row_of(d_hidden, pass->first[t - 1] + s) + unit;
                float *now = row_of(d_hidden, pass->first[t] + s) + unit;
                vec_store(now, vec_load(now) + vec_load(before));
                vec_store(before, vec_splat(0));
            }
}

// Sums the absolute errors, and replaces each output by its gradient.
static double compare_with_targets(Rows outputs, const Pass *pass, int targets) {
    double loss = 0;
    for (int i = 0; i < targets; i++)
        for (int t = 0; t < pass->steps; t++)
            for (int s = 0; s < pass->live[t]; s++) {
                float *output = row_of(outputs, pass->first[t] + s) + i;
                float error =
                    *output - pass->pack.sequences->targets[pack_event(pass, s, t) * targets + i];
                loss += fabsf(error);
                *output = (float)((error > 0) - (error < 0));
            }
    return loss;
}

static double backpropagate(float *gradient, const Tape *tape, const Network *network,
                            Selection pack) {
    FLUSH_SUBNORMALS;
    Pass pass = {.network = network, .tape = tape, .gradient = gradient, .pack = pack};
    const int head = network->layers, decoder = head / 2, targets = network->stages[head].outputs;
    number_rows(&pass);
    gather_inputs(&pass);
    for (int k = 0; k < head; k++) {
        if (k == decoder)
            repeat_latents(&pass, k);
        layer_forward(&pass, k);
    }
    Rows outputs = {tape->d_outputs, padded(targets)};
    project(outputs, &pass, head);
    double loss = compare_with_targets(outputs, &pass, targets);
    if (!gradient)
        return loss;
    project_backward(&pass, head, outputs);
    for (int k = head - 1; k >= 0; k--) {
        layer_backward(&pass, k);
        if (k == decoder)
            repeat_latents_backward(&pass, k);
    }
    return loss;
}

static void adam(const AdamStep *step, size_t begin, size_t end) {
    FLUSH_SUBNORMALS;
    const AdamStep s = *step;
    for (size_t at = begin; at < end; at += LANES) {
        Vec gradient = vec_load(s.gradients + at);
        for (int shard = 1; shard < s.shards; shard++)
            gradient += vec_load(s.gradients + shard * s.size + at);
        gradient *= s.gradient_scale;
        Vec mean = vec_fma(vec_load(s.mean + at), vec_splat(ADAM_BETA1),
                           gradient * (float)(1 - ADAM_BETA1));
        Vec variance = vec_fma(vec_load(s.variance + at), vec_splat(ADAM_BETA2),
                               gradient * gradient * (float)(1 - ADAM_BETA2));
        Vec deviation =
            vec_fma(vec_sqrt(variance), vec_splat(s.deviation_scale), vec_splat(ADAM_EPSILON));
        vec_store(s.mean + at, mean);
        vec_store(s.variance + at, variance);
        vec_store(s.weights + at,
                  vec_fma(mean / deviation, vec_splat(-s.step_size), vec_load(s.weights + at)));
    }
}
