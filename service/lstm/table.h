// A shortcut for short sequences. With one input an event, the latent after n events is a smooth
// function of n numbers in [0, 1], so cubic interpolation in a small table can stand in for the
// network. Each cell of the table is checked against the network, and one that fails is not used.
#pragma once

#include "service/lstm/kernels.h"

// The exact network.
typedef struct {
    bool (*run)(void *context, float *latents, const Sequences *sequences, Error *err);
    void *context;
    const Kernels *kernels;
} Oracle;

// Whether the model can have a table for that length, and so many events repay building it.
bool table_pays(const Model *model, int length, uint64_t events);
Table *table_create(const Model *model, int length, Oracle oracle, Error *err);
void table_free(Table *table);
DEFINE_AUTO(Table, table_free)
