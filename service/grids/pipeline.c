#include "service/grids/pipeline.h"

#include <math.h>

#include "common/ordered.h"
#include "storage/sparse_deflate.h"

// A batch has enough sequences of each length to fill the kernels' lanes, and stays in the cache.
enum { BATCH_EVENTS = 40000, BATCH_WINDOWS = 1024, BATCH_DENSE_BYTES = 1 << 30 };

// A window, and its place in a grid.
typedef struct {
    Window window;
    size_t grid, level; // in the batch, and in the stack
} Part;

typedef struct {
    GridRow row;
    size_t chunk_end; // in the batch's `chunks`
} Grid;

typedef struct {
    ARRAY(Part) parts;
    ARRAY(Grid) grids;
    ByteArray chunks;
    uint64_t events_read;
} Batch;

typedef struct {
    Groups groups;
    ARRAY(float) values;
    Working working;
    SparseDeflate stream; // of the grid in hand, once it has events
} Scratch;

typedef struct {
    const Pipeline *pipeline;
    size_t planes;
    uint64_t pixels, grid_bytes;
    // Where planning stands.
    size_t clip;
    uint64_t number;
    Window window;
    // Where writing stands.
    GridWriter *writer;
    uint64_t grids, events_read, events_kept;
} Run;

static bool plan_grid(Run *run, Batch *batch, const Clip *clip, uint64_t windows, Error *err) {
    const Pipeline *pipeline = run->pipeline;
    for (size_t level = 0; level < pipeline->stack && run->number < windows; level++) {
        TRY(window_find(&run->window, pipeline->clips, clip, pipeline->window, run->number++, err));
        TRY(PUSH(batch->parts, ((Part){run->window, batch->grids.count, level}), err));
        batch->events_read += run->window.events;
    }
    Grid grid = {.row = {.clip = (int64_t)run->clip, .label = clip->label}};
    return PUSH(batch->grids, grid, err);
}

static bool plan(void *context, void *item, bool *done, Error *err) {
    Run *run = context;
    const Pipeline *pipeline = run->pipeline;
    Batch *batch = item;
    batch->parts.count = batch->grids.count = batch->chunks.count = batch->events_read = 0;
    while (batch->events_read < BATCH_EVENTS && batch->parts.count < BATCH_WINDOWS &&
           batch->grids.count * run->grid_bytes < BATCH_DENSE_BYTES &&
           run->clip < clips_count(pipeline->clips)) {
        const Clip *clip = clips_at(pipeline->clips, run->clip);
        uint64_t windows = windows_count(pipeline->window, clip);
        if (run->number < windows) {
            TRY(plan_grid(run, batch, clip, windows, err));
        } else {
            run->clip++;
            run->number = 0;
        }
    }
    *done = batch->grids.count == 0;
    return true;
}

static void round_to_bytes(float *values, size_t count, ValueRange range) {
    float factor = range == RANGE_UNIT ? UINT8_MAX : 1;
    for (size_t i = 0; i < count; i++)
        values[i] = (float)lrintf(MIN(factor * values[i], UINT8_MAX));
}

static bool represent(const Pipeline *pipeline, Scratch *scratch, Error *err) {
    Sequences sequences = groups_sequences(&scratch->groups);
    size_t count = sequences.count * pipeline->form.channels;
    if (count == 0)
        return true;
    TRY(RESERVE(scratch->values, count, err));
    TRY(pipeline->representation->compute(scratch->values.items, &sequences, &pipeline->settings,
                                          &scratch->working, err));
    if (pipeline->dtype == DTYPE_UINT8)
        round_to_bytes(scratch->values.items, count, pipeline->form.range);
    return true;
}

// Adds the part, which is window `index` of the groups, to its grid's row and stream.
static bool compress(Batch *batch, const Part *part, size_t index, const Run *run, Scratch *scratch,
                     Error *err) {
    const Groups *groups = &scratch->groups;
    size_t channels = run->pipeline->form.channels;
    GridRow *row = &batch->grids.items[part->grid].row;
    if (part->level == 0)
        row->t_start_us = part->window.t_start_us;
    row->t_end_us = part->window.t_end_us;
    for (size_t plane = 0, at = index * run->planes; plane < run->planes; plane++, at++) {
        size_t first = at ? groups->plane_ends.items[at - 1] : 0,
               end = groups->plane_ends.items[at];
        if (first == end)
            continue;
        if (row->events == 0)
            TRY(sparse_deflate_begin(&scratch->stream, &batch->chunks, run->grid_bytes,
                                     dtype_bytes(run->pipeline->dtype), err));
        row->events += groups->starts.items[end] - groups->starts.items[first];
        for (size_t channel = 0; channel < channels; channel++)
            TRY(sparse_deflate_put(
                &scratch->stream,
                ((part->level * run->planes + plane) * channels + channel) * run->pixels,
                groups->pixels.items + first, scratch->values.items + first * channels + channel,
                channels, end - first, err));
    }
    if (part + 1 < batch->parts.items + batch->parts.count && part[1].level > 0)
        return true;
    TRY(row->events == 0 || sparse_deflate_end(&scratch->stream, err));
    batch->grids.items[part->grid].chunk_end = batch->chunks.count;
    return true;
}

// A tall stack goes through in several runs of windows, so that memory follows one window.
static bool work(void *context, void *item, void *thread_scratch, Error *err) {
    const Run *run = context;
    const Pipeline *pipeline = run->pipeline;
    Batch *batch = item;
    Scratch *scratch = thread_scratch;
    Part *parts = batch->parts.items;
    for (size_t first = 0, end = 0; first < batch->parts.count; first = end) {
        groups_clear(&scratch->groups);
        while (end < batch->parts.count && scratch->groups.event_count < BATCH_EVENTS)
            TRY(groups_add(&scratch->groups, &parts[end++].window, pipeline->clips,
                           &pipeline->grouping, &pipeline->form.features, err));
        TRY(represent(pipeline, scratch, err));
        for (size_t i = first; i < end; i++)
            TRY(compress(batch, &parts[i], i - first, run, scratch, err));
    }
    return true;
}

static bool commit(void *context, void *item, Error *err) {
    Run *run = context;
    const Batch *batch = item;
    for (size_t i = 0, start = 0; i < batch->grids.count; i++) {
        const Grid *grid = &batch->grids.items[i];
        size_t size = grid->chunk_end - start;
        TRY(grid_writer_append(run->writer, &grid->row,
                               size ? batch->chunks.items + start : nullptr, size, err));
        start = grid->chunk_end;
        run->events_kept += (uint64_t)grid->row.events;
    }
    run->grids += batch->grids.count;
    run->events_read += batch->events_read;
    run->pipeline->on_progress(run->pipeline->context, run->grids, run->events_read);
    return true;
}

static void release_batch(void *item) {
    Batch *batch = item;
    free(batch->parts.items);
    free(batch->grids.items);
    free(batch->chunks.items);
}

static void release_scratch(void *thread_scratch) {
    Scratch *scratch = thread_scratch;
    groups_release(&scratch->groups);
    free(scratch->values.items);
    working_release(&scratch->working);
}

bool pipeline_run(const Pipeline *pipeline, GridWriter *writer, uint64_t *events, Error *err) {
    Run run = {.pipeline = pipeline,
               .writer = writer,
               .planes = polarity_planes(pipeline->grouping.polarity),
               .pixels = (uint64_t)pipeline->grouping.height * pipeline->grouping.width};
    run.grid_bytes = pipeline->stack * run.planes * pipeline->form.channels * run.pixels *
                     dtype_bytes(pipeline->dtype);
    Stages stages = {.context = &run,
                     .item_size = sizeof(Batch),
                     .scratch_size = sizeof(Scratch),
                     .release_item = release_batch,
                     .release_scratch = release_scratch,
                     .plan = plan,
                     .work = work,
                     .commit = commit};
    TRY(ordered_run(&stages, pipeline->threads, err));
    *events = run.events_kept;
    return true;
}
