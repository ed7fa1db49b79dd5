#include "service/lstm/table.h"

#include <math.h>
#include <stddef.h>

enum {
    MAX_DISORDER = 3, // how far a needed node's coordinates fall out of time order
    MAX_TABLE_UNITS = 16,
    PAYBACK = 16, // events that must follow for each step spent on a table
    MIN_EVENTS = 1 << 18,
};

// Cells along each axis, by length.
static const int CELLS[MAX_TABLE_LENGTH + 1] = {0, 256, 96, 40, 24};
// For a grid's value as well as the latent. A fifth of the 1e-4 that grids must keep to.
static constexpr float TOLERANCE = 2e-5F;
// A cell that is off by more shows that the model has features finer than the cells. Others could
// hide between the nodes, so then no cell is used.
static constexpr float UNRESOLVED = 0.01F;
// Cubic interpolation errs most in the middle of a cell, by this much of the fourth difference.
static constexpr float ERROR_SHARE = 3.0F / 128;

// Places at which the network is asked, and its answers.
typedef struct {
    ARRAY(uint32_t) nodes, starts;
    ARRAY(float) inputs, latents;
} Probes;

static void auto_probes(Probes *probes) {
    free(probes->nodes.items);
    free(probes->starts.items);
    free(probes->inputs.items);
    free(probes->latents.items);
}

// Which places to probe: coordinates from `low` to `high`, moved on by `shift` cells, that are in
// time order to within `disorder` cells. Events come in time order, so others are never asked for.
typedef struct {
    int low, high, disorder;
    float shift;
} Lattice;

static bool list_probes(Probes *probes, const Table *table, const Lattice *lattice, float *u,
                        int axis, int latest, ptrdiff_t node, Error *err) {
    if (axis == table->length) {
        for (int i = 0; i < axis; i++)
            TRY(PUSH(probes->inputs, u[i], err));
        return PUSH(probes->nodes, (uint32_t)node, err) &&
               PUSH(probes->starts, (uint32_t)probes->inputs.count, err);
    }
    for (int at = MAX(lattice->low, latest - lattice->disorder); at <= lattice->high; at++) {
        u[axis] = ((float)at + lattice->shift) / (float)table->cells;
        TRY(list_probes(probes, table, lattice, u, axis + 1, MAX(latest, at),
                        node * table->side + at + TABLE_MARGIN, err));
    }
    return true;
}

static Sequences probe_sequences(const Probes *probes) {
    return (Sequences){probes->nodes.count, probes->starts.items, probes->inputs.items, nullptr};
}

static bool probe(Probes *probes, const Table *table, Lattice lattice, Oracle oracle, Error *err) {
    float u[MAX_TABLE_LENGTH];
    probes->nodes.count = probes->starts.count = probes->inputs.count = 0;
    TRY(PUSH(probes->starts, 0, err));
    TRY(list_probes(probes, table, &lattice, u, 0, lattice.low, 0, err));
    TRY(RESERVE(probes->latents, probes->nodes.count * (size_t)table->units, err));
    Sequences sequences = probe_sequences(probes);
    return oracle.run(oracle.context, probes->latents.items, &sequences, err);
}

// The interpolation error near a node, if no axis's error were to cancel another's.
static float estimated_error(const Table *table, const float *at) {
    float sum = 0;
    for (ptrdiff_t step = 1; step < table->size; step *= table->side)
        sum += fabsf(at[-2 * step] - 4 * at[-step] + 6 * at[0] - 4 * at[step] + at[2 * step]);
    return ERROR_SHARE * sum;
}

// A cell is trusted if it is right at its centre, and smooth at its lowest and highest corner.
static bool check_cells(Table *table, const Model *model, const Probes *centres,
                        const Kernels *kernels, Error *err) {
    size_t count = centres->nodes.count, units = (size_t)table->units;
    AUTO(free) float *guesses = allocate(count * units, sizeof(float), err);
    AUTO(free) uint32_t *indices = allocate(2 * count, sizeof(uint32_t), err);
    TRY(guesses && indices);
    for (size_t i = 0; i < count; i++)
        indices[i] = (uint32_t)i;
    Sequences sequences = probe_sequences(centres);
    kernels->look_up(guesses, table, &sequences, indices, indices + count, count);
    ptrdiff_t diagonal = (table->size - 1) / (table->side - 1);
    table->resolved = true;
    for (size_t i = 0; i < count; i++) {
        float error = 0;
        for (size_t unit = 0; unit < units; unit++) {
            const float *at = table->nodes + unit * (size_t)table->size + centres->nodes.items[i];
            float missed = guesses[i * units + unit] - centres->latents.items[i * units + unit];
            float low = estimated_error(table, at), high = estimated_error(table, at + diagonal);
            float worst = MAX(fabsf(missed), MAX(low, high)) * MAX(fabsf(model->scale[unit]), 1);
            error = MAX(error, worst);
        }
        table->trusted[centres->nodes.items[i]] = error <= TOLERANCE;
        table->resolved &= error <= UNRESOLVED;
    }
    return true;
}

bool table_pays(const Model *model, int length, uint64_t events) {
    double steps = 2 * length; // for nodes and centres, over about this part of the cube:
    for (int axis = 1; axis <= length; axis++)
        steps *= (double)(CELLS[length] + 2 * TABLE_MARGIN + axis) / axis;
    return model->shape.inputs == 1 && shape_latent(&model->shape) <= MAX_TABLE_UNITS &&
           (double)events >= fmax(PAYBACK * steps, MIN_EVENTS);
}

Table *table_create(const Model *model, int length, Oracle oracle, Error *err) {
    AUTO(table_free) Table *table = NEW(Table, err);
    TRY(table);
    const int cells = CELLS[length], units = shape_latent(&model->shape);
    *table = (Table){length, cells, units, .side = cells + 1 + 2 * TABLE_MARGIN, .size = 1};
    for (int axis = 0; axis < length; axis++)
        table->size *= table->side;
    TRY(table->nodes = allocate((size_t)(units * table->size), sizeof(float), err));
    TRY(table->trusted = allocate((size_t)table->size, sizeof(bool), err));

    AUTO(probes) Probes probes = {};
    TRY(probe(&probes, table, (Lattice){-TABLE_MARGIN, cells + TABLE_MARGIN, MAX_DISORDER, 0},
              oracle, err));
    const float *latent = probes.latents.items;
    for (size_t i = 0; i < probes.nodes.count; i++)
        for (int unit = 0; unit < units; unit++)
            table->nodes[unit * table->size + probes.nodes.items[i]] = *latent++;
    TRY(probe(&probes, table, (Lattice){0, cells - 1, 0, .5F}, oracle, err));
    TRY(check_cells(table, model, &probes, oracle.kernels, err));
    return TAKE(table);
}

void table_free(Table *table) {
    if (!table)
        return;
    free(table->nodes);
    free(table->trusted);
    free(table);
}
