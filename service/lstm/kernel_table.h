// Cubic interpolation in a table (table.h), for a batch of sequences at a time. Whatever can be
// done across sequences is a loop over the whole batch, which the compiler turns into vectors.
#pragma once

#include <string.h>

#include "service/lstm/kernels.h"
#include "service/lstm/vector.h"

enum { LOOKUPS = 64, TAPS = 4 };

typedef float Quad __attribute__((vector_size(16), aligned(4)));

typedef struct {
    float u[MAX_TABLE_LENGTH][LOOKUPS];
    float weights[MAX_TABLE_LENGTH][TAPS][LOOKUPS]; // from the innermost axis outwards
    int32_t cells[LOOKUPS], inside[LOOKUPS];
} Lookups;

INLINE void locate(Lookups *batch, const Table *table, int length) {
    const int32_t cells = table->cells, side = (int32_t)table->side;
    for (int i = 0; i < LOOKUPS; i++) {
        int32_t cell = 0, inside = 1;
        UNROLLED for (int step = 0; step < length; step++) {
            // As integers, floats in [0, 1] are those up to 1's bits, and compare without a branch.
            uint32_t bits, one = 0x3f800000;
            memcpy(&bits, &batch->u[step][i], sizeof bits);
            inside &= bits <= one;
            bits = MIN(bits, one);
            float place;
            memcpy(&place, &bits, sizeof place);
            place *= (float)cells;
            int32_t whole = MIN((int32_t)place, cells - 1);
            cell = cell * side + whole + TABLE_MARGIN;
            // Lagrange's weights for the nodes at -1, 0, 1 and 2.
            float x = place - (float)whole, near = x * (x - 1), far = (x + 1) * (x - 2);
            batch->weights[length - 1 - step][0][i] = near * (x - 2) * (-1.F / 6);
            batch->weights[length - 1 - step][1][i] = far * (x - 1) * .5F;
            batch->weights[length - 1 - step][2][i] = far * x * -.5F;
            batch->weights[length - 1 - step][3][i] = near * (x + 1) * (1.F / 6);
        }
        batch->cells[i] = cell;
        batch->inside[i] = inside;
    }
}

// Each folds one more of the outer axes into four neighbours along the innermost. `w` is the
// sequence's first weight.
#define FOLD(inner, axis, stride)                                                                  \
    (inner(at - (stride), side, w) * w[((axis) * TAPS + 0) * LOOKUPS] +                            \
     inner(at, side, w) * w[((axis) * TAPS + 1) * LOOKUPS] +                                       \
     inner(at + (stride), side, w) * w[((axis) * TAPS + 2) * LOOKUPS] +                            \
     inner(at + 2 * (stride), side, w) * w[((axis) * TAPS + 3) * LOOKUPS])
INLINE Quad fold_1(const float *at, ptrdiff_t, const float *) {
    return *(const Quad *)(at - 1);
}
INLINE Quad fold_2(const float *at, ptrdiff_t side, const float *w) {
    return FOLD(fold_1, (ptrdiff_t)1, side);
}
INLINE Quad fold_3(const float *at, ptrdiff_t side, const float *w) {
    return FOLD(fold_2, (ptrdiff_t)2, side * side);
}
INLINE Quad fold_4(const float *at, ptrdiff_t side, const float *w) {
    return FOLD(fold_3, (ptrdiff_t)3, side * side * side);
}

INLINE void interpolate(float values[LOOKUPS], const Lookups *batch, const float *nodes,
                        ptrdiff_t side, int length) {
    float rows[LOOKUPS][TAPS];
    for (int i = 0; i < LOOKUPS; i++) {
        const float *at = nodes + batch->cells[i], *w = (const float *)batch->weights + i;
        *(Quad *)rows[i] = length == 1   ? fold_1(at, side, w)
                           : length == 2 ? fold_2(at, side, w)
                           : length == 3 ? fold_3(at, side, w)
                                         : fold_4(at, side, w);
    }
    for (int i = 0; i < LOOKUPS; i++)
        values[i] = rows[i][0] * batch->weights[0][0][i] + rows[i][1] * batch->weights[0][1][i] +
                    rows[i][2] * batch->weights[0][2][i] + rows[i][3] * batch->weights[0][3][i];
}

// An index is kept or dropped by arithmetic, since a branch on it could not be predicted. `length`
// is the table's, as a constant.
INLINE size_t look_up_length(float *restrict latents, Table table, Sequences sequences,
                             uint32_t *restrict pending, uint32_t *restrict spare, size_t count,
                             int length) {
    size_t ours = 0, left = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t s = pending[left] = spare[ours] = pending[i];
        bool fits = sequence_length(&sequences, s) == (uint32_t)length;
        ours += fits;
        left += !fits;
    }
    Lookups batch = {};
    for (const uint32_t *first = spare; first < spare + ours; first += LOOKUPS) {
        const ptrdiff_t live = MIN(spare + ours - first, LOOKUPS);
        for (ptrdiff_t i = 0; i < live; i++) {
            UNROLLED for (int step = 0; step < length; step++) {
                batch.u[step][i] =
                    sequences.inputs[(size_t)sequences.starts[first[i]] + (size_t)step];
            }
        }
        locate(&batch, &table, length);
        for (ptrdiff_t unit = 0; unit < table.units; unit++) {
            float values[LOOKUPS];
            interpolate(values, &batch, table.nodes + unit * table.size, table.side, length);
            for (ptrdiff_t i = 0; i < live; i++)
                latents[(ptrdiff_t)first[i] * table.units + unit] = values[i];
        }
        for (ptrdiff_t i = 0; i < live; i++) {
            pending[left] = first[i];
            left += !(batch.inside[i] & table.trusted[batch.cells[i]]);
        }
    }
    return left;
}

static size_t look_up(float *latents, const Table *table, const Sequences *sequences,
                      uint32_t *pending, uint32_t *spare, size_t count) {
    FLUSH_SUBNORMALS;
    switch (table->length) {
    case 1:
        return look_up_length(latents, *table, *sequences, pending, spare, count, 1);
    case 2:
        return look_up_length(latents, *table, *sequences, pending, spare, count, 2);
    case 3:
        return look_up_length(latents, *table, *sequences, pending, spare, count, 3);
    default:
        return look_up_length(latents, *table, *sequences, pending, spare, count, 4);
    }
}
