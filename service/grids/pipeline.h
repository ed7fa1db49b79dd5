// From clips to grids.h5: window, group by pixel, represent, compress, write.
#pragma once

#include "service/grids/representation.h"
#include "storage/grid_file.h"

typedef struct {
    ClipSet *clips;
    const WindowSpec *window;
    Grouping grouping;
    const Representation *representation;
    Settings settings;
    Form form;
    size_t stack; // windows a grid
    Dtype dtype;
    int threads;
    // Called from one thread at a time, with the grids and the events read so far.
    void (*on_progress)(void *context, uint64_t grids, uint64_t events);
    void *context;
} Pipeline;

// Appends every grid to `writer`, and counts the events in them.
bool pipeline_run(const Pipeline *pipeline, GridWriter *writer, uint64_t *events, Error *err);
