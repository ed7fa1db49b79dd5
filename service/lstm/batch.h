// The loss and gradient of a batch, on a crew. A batch is cut into shards by its lengths alone, and
// shards are added in order, so the result does not depend on who computes which.
#pragma once

#include "service/lstm/crew.h"
#include "service/lstm/kernels.h"

enum { MAX_SHARDS = 32 };

typedef struct {
    const Kernels *kernels;
    const Network *network;
    int max_shards;
    Tape tapes[MAX_SHARDS]; // one for each member of the crew
    uint32_t *sorted;
    // Of the last run:
    const Sequences *sequences;
    bool with_gradient;
    bool transposed[MAX_SHARDS]; // whether a member's tape has this run's weights
    int shards;
    size_t bounds[MAX_SHARDS + 1]; // in `sorted`
    double losses[MAX_SHARDS];     // sums of absolute errors
    float *gradients;              // [shards, network->size], of those sums
    size_t values;                 // events times targets
} Batch;

// For up to `capacity` sequences and a crew of up to `members`, which is at most MAX_SHARDS.
Batch *batch_create(const Network *network, size_t capacity, int members, Error *err);
void batch_free(Batch *batch);
DEFINE_AUTO(Batch, batch_free)

// Returns the sum of absolute errors of the sequences that `indices` names, in any order.
double batch_run(Batch *batch, Crew *crew, const Sequences *sequences, const uint32_t *indices,
                 size_t count, bool with_gradient);
