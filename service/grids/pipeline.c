#include "service/grids/pipeline.h"

#include "common/ordered.h"
#include "storage/sparse_deflate.h"

// A batch has enough sequences of each length to fill the kernels' lanes, and stays in the cache.
enum { BATCH_EVENTS = 40000, BATCH_GRIDS = 1024, BATCH_DENSE_BYTES = 1 << 30 };

typedef struct {
    Window window;
    GridRow row;
    size_t chunk_end; // in the batch's `chunks`
} Grid;

typedef struct {
    ARRAY(Grid) grids;
    ByteArray chunks;
} Batch;

typedef struct {
    Groups groups;
    ARRAY(float) values;
    Working working;
} Scratch;

typedef struct {
    const Pipeline *pipeline;
    uint64_t grid_bytes;
    // Where planning stands.
    size_t clip;
    uint64_t number;
    Window window;
    // Where writing stands.
    GridWriter *writer;
    uint64_t grids, events_read, events_kept;
} Run;

static bool plan(void *context, void *item, bool *done, Error *err) {
    Run *run = context;
    const Pipeline *pipeline = run->pipeline;
    Batch *batch = item;
    batch->grids.count = batch->chunks.count = 0;
    size_t most_grids = MIN(BATCH_GRIDS, BATCH_DENSE_BYTES / run->grid_bytes);
    for (uint64_t events = 0; events < BATCH_EVENTS && batch->grids.count < most_grids &&
                              run->clip < clips_count(pipeline->clips);) {
        const Clip *clip = clips_at(pipeline->clips, run->clip);
        if (run->number == windows_count(pipeline->window, clip)) {
            run->clip++;
            run->number = 0;
            continue;
        }
        TRY(window_find(&run->window, pipeline->clips, clip, pipeline->window, run->number++, err));
        Grid grid = {.window = run->window,
                     .row = {.clip = (int64_t)run->clip, .label = clip->label}};
        TRY(PUSH(batch->grids, grid, err));
        events += run->window.events;
    }
    *done = batch->grids.count == 0;
    return true;
}

// `first_plane` counts through the planes of the whole batch.
static bool compress(ByteArray *chunks, const Run *run, const Scratch *scratch, size_t first_plane,
                     Error *err) {
    const Grouping *grouping = &run->pipeline->grouping;
    const Groups *groups = &scratch->groups;
    size_t channels = run->pipeline->channels;
    SparseDeflate stream;
    TRY(sparse_deflate_begin(&stream, chunks, run->grid_bytes, err));
    uint64_t base = 0;
    for (size_t plane = first_plane; plane < first_plane + grouping_planes(grouping); plane++) {
        size_t first = plane ? groups->plane_ends.items[plane - 1] : 0;
        size_t count = groups->plane_ends.items[plane] - first;
        for (size_t channel = 0; channel < channels; channel++) {
            TRY(sparse_deflate_floats(&stream, base, groups->pixels.items + first,
                                      scratch->values.items + first * channels + channel, channels,
                                      count, err));
            base += (uint64_t)grouping->width * grouping->height;
        }
    }
    return sparse_deflate_end(&stream, err);
}

static bool work(void *context, void *item, void *thread_scratch, Error *err) {
    const Run *run = context;
    const Pipeline *pipeline = run->pipeline;
    Batch *batch = item;
    Scratch *scratch = thread_scratch;
    Groups *groups = &scratch->groups;
    groups_clear(groups);
    for (size_t i = 0; i < batch->grids.count; i++) {
        Grid *grid = &batch->grids.items[i];
        size_t before = groups->u.count;
        TRY(groups_add(groups, &grid->window, pipeline->clips, &pipeline->grouping, err));
        grid->row.t_start_us = grid->window.t_start_us;
        grid->row.t_end_us = grid->window.t_end_us;
        grid->row.events = (int64_t)(groups->u.count - before);
    }
    if (groups->pixels.count > 0)
        TRY(RESERVE(scratch->values, groups->pixels.count * pipeline->channels, err) &&
            pipeline->representation->compute(scratch->values.items, groups, &pipeline->settings,
                                              &scratch->working, err));
    for (size_t i = 0; i < batch->grids.count; i++) {
        Grid *grid = &batch->grids.items[i];
        if (grid->row.events > 0)
            TRY(compress(&batch->chunks, run, scratch, i * grouping_planes(&pipeline->grouping),
                         err));
        grid->chunk_end = batch->chunks.count;
    }
    return true;
}

static bool commit(void *context, void *item, Error *err) {
    Run *run = context;
    const Batch *batch = item;
    for (size_t i = 0, start = 0; i < batch->grids.count; i++) {
        const Grid *grid = &batch->grids.items[i];
        size_t size = grid->chunk_end - start;
        TRY(grid_writer_append(run->writer, &grid->row, size ? batch->chunks.items + start : NULL,
                               size, err));
        start = grid->chunk_end;
        run->events_read += grid->window.events;
        run->events_kept += (uint64_t)grid->row.events;
    }
    run->grids += batch->grids.count;
    run->pipeline->on_progress(run->pipeline->context, run->grids, run->events_read);
    return true;
}

static void release_batch(void *item) {
    Batch *batch = item;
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
    const Grouping *grouping = &pipeline->grouping;
    Run run = {.pipeline = pipeline,
               .writer = writer,
               .grid_bytes = grouping_planes(grouping) * pipeline->channels * grouping->height *
                             grouping->width * sizeof(float)};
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
