// The kernels' counterpart of reference_gradient(), by the path that the trainer takes.
#pragma once

#include "service/lstm/batch.h"
#include "service/lstm/network.h"

// gradient: a model of the same shape, whose parameters receive it.
static bool kernel_gradient(double *loss, Model *gradient, const Model *model,
                            const Sequences *sequences, Error *err) {
    AUTO(network_free) Network *network = network_create(model, err);
    TRY(network);
    AUTO(batch_free) Batch *batch = batch_create(network, sequences->count, 1, err);
    AUTO(free) uint32_t *indices = allocate(sequences->count, sizeof *indices, err);
    AUTO(free) float *mean = allocate(network->size, sizeof *mean, err);
    TRY(batch && indices && mean);
    for (size_t s = 0; s < sequences->count; s++)
        indices[s] = (uint32_t)s;
    *loss = batch_run(batch, nullptr, sequences, indices, sequences->count, true);
    *loss /= (double)batch->values;
    for (size_t i = 0; i < batch->shards * network->size; i++)
        mean[i % network->size] += batch->gradients[i] / (float)batch->values;
    network_export(gradient, network, mean);
    return true;
}
