// Moves a model into and out of the layout that the training kernels use.
#pragma once

#include "service/lstm/kernels.h"

Network *network_create(const Model *model, Error *err);
void network_free(Network *network);
DEFINE_AUTO(Network, network_free)

// Brings tape->transposed up to date with the weights.
void tape_transpose(const Tape *tape, const Network *network);
// values: [network->size], laid out like the weights.
void network_export(Model *model, const Network *network, float *values);

// The caller frees tape->block.
bool tape_init(Tape *tape, const Network *network, Error *err);
