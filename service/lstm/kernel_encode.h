// The encoder's kernel. A tile holds one sequence a lane, of similar lengths, and narrows as they
// end. The last few go on alone with one unit a lane, so a hot pixel never drags empty lanes along.
// Every path does the same operations in the same order, and so gives the same bits.
#pragma once

#include "service/lstm/kernels.h"
#include "service/lstm/vector.h"

enum {
    TILE_VECTORS = REGISTERS == 32 ? 4 : 3, // times GATES sums, which stay in registers
    TILE = TILE_VECTORS * LANES,
    FEW = LANES / 4, // so many sequences are faster alone than in one vector
};

// In a tile each is [units, TILE]; for a lone sequence, [padded(units)].
typedef struct {
    float *cell, *hidden, *next_hidden;
} State;

// With a = e^-x: sigmoid(x) = 1 / (1 + a), and tanh(x / 2) = (1 - a) / (1 + a). The product of the
// two takes one division.
INLINE Vec sigmoid_times_tanh(Vec sigmoid_exponent, Vec tanh_exponent) {
    Vec a = vec_exp2(sigmoid_exponent), b = vec_exp2(tanh_exponent);
    return (1 - b) / ((1 + a) * (1 + b));
}

INLINE Vec next_cell(const Vec sums[GATES], const float *cell, bool first) {
    Vec added = sigmoid_times_tanh(sums[GATE_I], sums[GATE_G]);
    return first ? added : added + vec_load(cell) / (1 + vec_exp2(sums[GATE_F]));
}

INLINE Vec next_hidden(Vec output_sum, Vec cell) {
    return sigmoid_times_tanh(output_sum, cell * (float)(-2 * M_LOG2E));
}

INLINE void advance(State *state) {
    *state = (State){state->cell, state->next_hidden, state->hidden};
}

// weights: [terms, GATES]; values: [terms, TILE].
INLINE void add_terms(Vec sums[][GATES], const float *weights, const float *values, int terms,
                      int vectors, bool first) {
    for (int k = 0; k < terms; k++, weights += GATES, values += TILE) {
        UNROLLED for (int gate = 0; gate < GATES; gate++) {
            if (first && gate == GATE_F)
                continue;
            Vec weight = vec_splat(weights[gate]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[v][gate] = vec_fma(weight, vec_load(values + v * LANES), sums[v][gate]);
            }
        }
    }
}

// A first step starts from zero, so it has no recurrent terms and nothing to forget.
INLINE void step_vectors(State state, const EncoderLayer *layer, const float *inputs, int vectors,
                         bool first) {
    const int input_count = layer->inputs, units = layer->units;
    const float *weights = layer->by_unit;
    for (int unit = 0; unit < units; unit++, weights += GATES * (1 + input_count + units)) {
        Vec sums[TILE_VECTORS][GATES];
        UNROLLED for (int i = 0; i < vectors * GATES; i++) {
            sums[i / GATES][i % GATES] = vec_splat(weights[i % GATES]);
        }
        add_terms(sums, weights + GATES, inputs, input_count, vectors, first);
        if (!first)
            add_terms(sums, weights + GATES * (1 + input_count), state.hidden, units, vectors,
                      false);
        UNROLLED for (int v = 0; v < vectors; v++) {
            int at = unit * TILE + v * LANES;
            vec_store(state.cell + at, next_cell(sums[v], state.cell + at, first));
            vec_store(state.next_hidden + at, sums[v][GATE_O]);
        }
    }
    // In a loop of its own, the long chain through the new cell does not hold up the products.
    for (int unit = 0; unit < units; unit++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            int at = unit * TILE + v * LANES;
            vec_store(state.next_hidden + at,
                      next_hidden(vec_load(state.next_hidden + at), vec_load(state.cell + at)));
        }
    }
}

static void step_tile(State *state, const EncoderLayer *layer, const float *inputs, int vectors,
                      bool first) {
    if (first)
        step_vectors(*state, layer, inputs, TILE_VECTORS, true);
    else if (vectors == 1)
        step_vectors(*state, layer, inputs, 1, false);
    else if (vectors == 2)
        step_vectors(*state, layer, inputs, 2, false);
    else
        step_vectors(*state, layer, inputs, TILE_VECTORS, false);
    advance(state);
}

// weights: [terms, GATES, MAX_LANES]; values: [terms].
INLINE void add_lone_terms(Vec sums[GATES], const float *weights, const float *values, int terms) {
    for (int k = 0; k < terms; k++, weights += GATES * MAX_LANES) {
        UNROLLED for (int gate = 0; gate < GATES; gate++) {
            sums[gate] =
                vec_fma(vec_load(weights + gate * MAX_LANES), vec_splat(values[k]), sums[gate]);
        }
    }
}

static void step_alone(State *state, const EncoderLayer *layer, const float *inputs) {
    const int term = GATES * MAX_LANES, terms = 1 + layer->inputs + layer->units;
    for (int unit = 0; unit < layer->units; unit += LANES) {
        const float *weights = layer->by_term + unit / MAX_LANES * terms * term + unit % MAX_LANES;
        Vec sums[GATES];
        UNROLLED for (int gate = 0; gate < GATES; gate++) {
            sums[gate] = vec_load(weights + gate * MAX_LANES);
        }
        add_lone_terms(sums, weights + term, inputs, layer->inputs);
        add_lone_terms(sums, weights + term * (1 + layer->inputs), state->hidden, layer->units);
        Vec cell = next_cell(sums, state->cell + unit, false);
        vec_store(state->cell + unit, cell);
        vec_store(state->next_hidden + unit, next_hidden(sums[GATE_O], cell));
    }
    advance(state);
}

typedef struct {
    const EncoderLayers *encoder;
    float *inputs; // [inputs, TILE]
    State tile[MAX_LAYERS], lone[MAX_LAYERS];
} Workspace;

// Takes a lane out of the tile and runs it through `steps` more events.
static void finish_alone(float *latent, Workspace *work, int lane, const float *events,
                         uint32_t steps) {
    const EncoderLayer *layers = work->encoder->layers;
    const int top = work->encoder->count - 1;
    for (int k = 0; k <= top; k++)
        for (int unit = 0; unit < layers[k].units; unit++) {
            work->lone[k].cell[unit] = work->tile[k].cell[unit * TILE + lane];
            work->lone[k].hidden[unit] = work->tile[k].hidden[unit * TILE + lane];
        }
    for (; steps > 0; steps--, events += layers[0].inputs)
        for (int k = 0; k <= top; k++)
            step_alone(&work->lone[k], &layers[k], k ? work->lone[k - 1].hidden : events);
    for (int unit = 0; unit < layers[top].units; unit++)
        latent[unit] = work->lone[top].hidden[unit];
}

static void encode_tile(float *latents, Workspace *work, const Sequences *sequences,
                        const uint32_t *indices, int live) {
    const EncoderLayer *layers = work->encoder->layers;
    const int top = work->encoder->count - 1;
    const size_t inputs = (size_t)layers[0].inputs, latent = (size_t)layers[top].units;
    const float *events[TILE];
    for (int lane = 0; lane < live; lane++)
        events[lane] = sequences->inputs + sequences->starts[indices[lane]] * inputs;
    uint32_t step = 0;
    do {
        for (size_t i = 0; i < inputs; i++)
            for (int lane = 0; lane < live; lane++)
                work->inputs[i * TILE + lane] = events[lane][step * inputs + i];
        for (int k = 0; k <= top; k++)
            step_tile(&work->tile[k], &layers[k], k ? work->tile[k - 1].hidden : work->inputs,
                      vectors_for(live), step == 0);
        step++;
        for (; live > 0 && sequence_length(sequences, indices[live - 1]) == step; live--)
            for (size_t unit = 0; unit < latent; unit++)
                latents[indices[live - 1] * latent + unit] =
                    work->tile[top].hidden[unit * TILE + live - 1];
    } while (live > FEW);
    for (int lane = 0; lane < live; lane++)
        finish_alone(latents + indices[lane] * latent, work, lane, events[lane] + step * inputs,
                     sequence_length(sequences, indices[lane]) - step);
}

static State take_state(float **memory, ptrdiff_t floats) {
    State state = {*memory, *memory + floats, *memory + 2 * floats};
    *memory += 3 * floats;
    return state;
}

static void encode(float *latents, float *memory, const EncoderLayers *encoder,
                   Selection selection) {
    FLUSH_SUBNORMALS;
    Workspace work = {.encoder = encoder, .inputs = memory};
    memory += encoder->layers[0].inputs * TILE_LANES;
    for (int k = 0; k < encoder->count; k++) {
        work.tile[k] = take_state(&memory, encoder->layers[k].units * TILE_LANES);
        work.lone[k] = take_state(&memory, padded(encoder->layers[k].units));
    }
    for (size_t done = 0; done < selection.count; done += TILE)
        encode_tile(latents, &work, selection.sequences, selection.indices + done,
                    (int)MIN(selection.count - done, (size_t)TILE));
}
