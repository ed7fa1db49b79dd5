// The matrix product behind every pass of training.
#pragma once

#include "service/lstm/kernels.h"
#include "service/lstm/vector.h"

// A matrix whose rows can be read and written in whole vectors.
typedef struct {
    float *values;
    ptrdiff_t stride;
} Rows;

INLINE float *row_of(Rows rows, int row) {
    return rows.values + row * rows.stride;
}

INLINE Rows rows_from(Rows rows, int row) {
    return (Rows){row_of(rows, row), rows.stride};
}

// out = start + left * right
typedef struct {
    Rows out, start; // [rows, columns]; start is zero if it has no values
    Rows left;       // [rows, depth], or [depth, rows] if transposed
    Rows right;      // [depth, columns]
    int rows, columns, depth;
    bool transposed;
} Product;

enum {
    MAX_SUMS = REGISTERS == 32 ? 16 : 12,
    BUSY_SUMS = 8, // independent sums that fill two FMA units with a latency of four
};

INLINE void add_outer_product(Vec *sums, const float *left, ptrdiff_t row_step, const float *right,
                              int rows, int vectors) {
    UNROLLED for (int r = 0; r < rows; r++) {
        Vec factor = vec_splat(left[r * row_step]);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[r * vectors + v] =
                vec_fma(factor, vec_load(right + v * LANES), sums[r * vectors + v]);
        }
    }
}

// A block too small to keep the processor busy splits its depth into interleaved chains.
INLINE void multiply_block(const Product *p, int row, int column, int rows, int vectors) {
    const int size = rows * vectors, chains = MAX(BUSY_SUMS / size, 1);
    const ptrdiff_t row_step = p->transposed ? 1 : p->left.stride;
    const ptrdiff_t depth_step = p->transposed ? p->left.stride : 1;
    const float *left = p->left.values + row * row_step, *right = p->right.values + column;
    Vec sums[MAX_SUMS];
    UNROLLED for (int i = 0; i < size * chains; i++) {
        sums[i] = vec_splat(0);
    }
    if (p->start.values) {
        UNROLLED for (int i = 0; i < size; i++) {
            sums[i] = vec_load(row_of(p->start, row + i / vectors) + column + i % vectors * LANES);
        }
    }
    int depth = p->depth;
    for (; depth >= chains; depth -= chains) {
        UNROLLED for (int chain = 0; chain < chains; chain++) {
            add_outer_product(sums + chain * size, left, row_step, right, rows, vectors);
            left += depth_step, right += p->right.stride;
        }
    }
    for (; depth > 0; depth--, left += depth_step, right += p->right.stride)
        add_outer_product(sums, left, row_step, right, rows, vectors);
    UNROLLED for (int i = size * chains - 1; i >= size; i--) {
        sums[i - size] += sums[i];
    }
    const Rows out = rows_from(p->out, row);
    UNROLLED for (int i = 0; i < size; i++) {
        vec_store(row_of(out, i / vectors) + column + i % vectors * LANES, sums[i]);
    }
}

INLINE void multiply_columns(const Product *p, int column, int vectors) {
    const int most = MIN(MAX_SUMS / (vectors == 3 ? 4 : vectors), 8);
    int row = 0;
    for (; row + most <= p->rows; row += most)
        multiply_block(p, row, column, most, vectors);
    if (most > 4 && row + 4 <= p->rows)
        multiply_block(p, row, column, MIN(most, 4), vectors), row += 4;
    if (row + 2 <= p->rows)
        multiply_block(p, row, column, 2, vectors), row += 2;
    if (row < p->rows)
        multiply_block(p, row, column, 1, vectors);
}

INLINE void multiply_all(const Product *p) {
    const int vectors = vectors_for(p->columns);
    int done = 0;
    for (; done + 4 <= vectors; done += 4)
        multiply_columns(p, done * LANES, 4);
    if (vectors - done == 3)
        multiply_columns(p, done * LANES, 3);
    else if (vectors - done == 2)
        multiply_columns(p, done * LANES, 2);
    else if (vectors - done == 1)
        multiply_columns(p, done * LANES, 1);
}

// out = left * column, for a single column, where multiply() would use one lane of each vector.
static void multiply_by_column(Rows out, Rows left, const float *column, int rows, int depth) {
    for (int row = 0; row < rows; row++) {
        Vec sums = vec_splat(0);
        for (int at = 0; at < depth; at += LANES)
            sums = vec_fma(vec_load(row_of(left, row) + at), vec_load(column + at), sums);
        vec_store(row_of(out, row), (Vec){vec_sum(sums)});
    }
}

// Built once for each layout, on a copy that no store can change, so that strides stay in
// registers.
static void multiply(const Product *product) {
    const Product p = *product;
    if (p.transposed)
        multiply_all(&(Product){p.out, p.start, p.left, p.right, p.rows, p.columns, p.depth, true});
    else
        multiply_all(
            &(Product){p.out, p.start, p.left, p.right, p.rows, p.columns, p.depth, false});
}
