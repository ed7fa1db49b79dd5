// Parallel work whose results must come out in order: plan one item at a time, work on many at
// once, commit one at a time in the order planned. So the output never depends on the threads.
#pragma once

#include "common/error.h"

typedef struct {
    void *context;
    // Items, and each thread's scratch, start zeroed and are used again and again, so the buffers
    // that they own are allocated once. At most a few items a thread exist.
    size_t item_size, scratch_size;
    void (*release_item)(void *item);
    void (*release_scratch)(void *scratch); // may be null
    // Fills the next item, or sets `done`.
    bool (*plan)(void *context, void *item, bool *done, Error *err);
    bool (*work)(void *context, void *item, void *scratch, Error *err);
    bool (*commit)(void *context, void *item, Error *err);
} Stages;

// Fails with the error of the earliest item that fails.
bool ordered_run(const Stages *stages, int threads, Error *err);
