#include "common/clock.h"
#include "service/grids/pipeline.h"
#include "service/jobs/checkpoint.h"
#include "service/jobs/extent.h"
#include "service/jobs/task_parts.h"
#include "storage/files.h"

enum { EVENTS_A_GRID = 100 }; // about what a grid costs by itself, for the progress

typedef struct {
    Task *task;
    double total_work;
} Meter;

static double work(uint64_t grids, uint64_t events) {
    return (double)(grids * EVENTS_A_GRID + events);
}

static void on_progress(void *context, uint64_t grids, uint64_t events) {
    const Meter *meter = context;
    if (task_report_due(meter->task))
        task_report(meter->task,
                    json_pack("{sf}", "fraction", work(grids, events) / meter->total_work));
}

static bool measure(Extent *extent, const JobSpec *spec, const ClipSet *clips, const Model *model,
                    Error *err) {
    *extent = (Extent){0};
    TRY(extent_add_all(extent, spec, clips, err));
    TRY(extent_settle(extent, spec, (size_t)shape_latent(&model->shape), err));
    if (extent->grids == 0)
        FAIL(
            err, ERR_NO_EVENTS, "the input gives no grid: %s",
            spec->window.tail == TAIL_DROP
                ? "no \"window\" is complete, and \"tail\" drops the partial one"
                : "every event comes before \"origin_us\"; times are on the recording's own clock");
    return true;
}

// Fills in the layout's texts, which live only as long as this call.
static GridWriter *create_file(const Task *task, const ClipSet *clips, GridLayout layout,
                               Error *err) {
    AUTO(free) const char **names = allocate(clips_count(clips), sizeof *names, err);
    AUTO(free) char *spec = fields_dump(task->spec, err);
    char sha256[SHA256_HEX_SIZE];
    TRY(names && spec && file_sha256(sha256, &(uint64_t){0}, task_input(task, "model"), err));
    for (size_t i = 0; i < clips_count(clips); i++)
        names[i] = clips_at(clips, i)->name;
    layout.spec = spec;
    layout.model_sha256 = sha256;
    layout.clip_names = names;
    layout.class_names = clips_dataset(clips)->classes.items;
    layout.class_count = clips_dataset(clips)->classes.count;
    layout.clip_count = clips_count(clips);
    return grid_writer_create(task->output, &layout, err);
}

json_t *task_encode(Task *task, Error *err) {
    double started_s = clock_seconds();
    JobSpec spec;
    json_auto_t *parsed = job_spec_parse(&spec, task->spec, err);
    TRY(parsed);
    AUTO(checkpoint_free) Checkpoint *checkpoint = checkpoint_read(task_input(task, "model"), err);
    TRY(checkpoint);
    AUTO(encoder_free) Encoder *encoder = encoder_create(checkpoint->model, err);
    TRY(encoder);
    AUTO(clips_free) ClipSet *clips = task_open_clips(task, spec.split, err);
    Extent extent;
    TRY(clips && measure(&extent, &spec, clips, checkpoint->model, err));

    TRY(encoder_add_tables(encoder, checkpoint->model, clips_total_events(clips), err));
    Meter meter = {task, work(extent.grids, clips_total_events(clips))};
    Pipeline pipeline = {.clips = clips,
                         .window = &spec.window,
                         .grouping = {extent.width, extent.height, spec.polarity},
                         .representation = representations[spec.representation],
                         .settings = {checkpoint->model, encoder, spec.values},
                         .channels = extent.channels,
                         .threads = task->threads,
                         .on_progress = on_progress,
                         .context = &meter};
    GridLayout layout = {.grids = extent.grids,
                         .channels = extent.channels * grouping_planes(&pipeline.grouping),
                         .height = extent.height,
                         .width = extent.width};
    AUTO(grid_writer_free) GridWriter *writer = create_file(task, clips, layout, err);
    uint64_t events;
    TRY(writer && pipeline_run(&pipeline, writer, &events, err) && grid_writer_finish(writer, err));
    return json_pack(
        "{sI sI s[IIII] sI sI sf}", "grids", (json_int_t)layout.grids, "events", (json_int_t)events,
        "shape", (json_int_t)layout.grids, (json_int_t)layout.channels, (json_int_t)layout.height,
        (json_int_t)layout.width, "clips", (json_int_t)clips_count(clips), "empty_clips",
        (json_int_t)extent.empty_clips, "seconds", clock_seconds() - started_s);
}
