// A shortcut for short sequences. With one input an event, the latent after n events is a smooth
// function of n numbers in [0, 1], so cubic interpolation in a small table can stand in for the
// network. Each cell of the table is checked against the network, and one that fails is not used.
#pragma once

#include "service/lstm/model.h"

enum { MAX_TABLE_LENGTH = 4 };

// The exact network.
typedef struct {
    bool (*run)(void *context, float *latents, const Sequences *sequences, Error *err);
    void *context;
} Oracle;

typedef struct Table Table;

// Whether the model can have a table for that length, and so many events repay building it.
bool table_pays(const Model *model, int length, uint64_t events);
Table *table_create(const Model *model, int length, Oracle oracle, Error *err);
// False if the model is too rough for the table as a whole.
bool table_is_usable(const Table *table);
void table_free(Table *table);
DEFINE_AUTO(Table, table_free)

// Writes the rows of `latents` that the table can answer for, among the `count` sequences in
// `pending`. Leaves the others there and returns their number. `spare` has room for `count`.
size_t table_answer(float *latents, const Table *table, const Sequences *sequences,
                    uint32_t *pending, uint32_t *spare, size_t count);
