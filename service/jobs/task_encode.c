#include "common/clock.h"
#include "service/grids/pipeline.h"
#include "service/jobs/checkpoint.h"
#include "service/jobs/extent.h"
#include "service/jobs/task_parts.h"
#include "storage/files.h"

enum { EVENTS_A_GRID = 100 };                // about what a grid costs by itself, for the progress
static constexpr double DENOISE_SHARE = 0.3; // of the progress

typedef struct {
    Task *task;
    double total_work;
} Meter;

static double work(uint64_t grids, uint64_t events) {
    return (double)(grids * EVENTS_A_GRID + events);
}

static void on_progress(void *context, uint64_t grids, uint64_t events) {
    const Meter *meter = context;
    double fraction = work(grids, events) / meter->total_work; // the total is an estimate
    if (task_report_due(meter->task))
        task_report(meter->task, json_pack("{sf}", "fraction", MIN(fraction, 1)));
}

static const char *why_no_grids(const JobSpec *spec, const ClipSet *clips) {
    if (clips_total_events(clips) == 0)
        return "no events are left; check \"t_start_us\" and \"t_end_us\", which are on the "
               "recording's own clock";
    return spec->window.tail == TAIL_DROP
               ? "no \"window\" is complete, and \"tail\" drops the partial one"
               : "every event comes before \"origin_us\", which is on the recording's own clock";
}

static bool measure(Extent *extent, const JobSpec *spec, const ClipSet *clips, const Model *model,
                    Error *err) {
    *extent = (Extent){};
    TRY(extent_add_all(extent, spec, clips, err));
    TRY(extent_settle(extent, spec, model ? (size_t)shape_latent(&model->shape) : 0, err));
    if (extent->grids == 0)
        FAIL(err, ERR_NO_EVENTS, "the input gives no grid: %s", why_no_grids(spec, clips));
    return true;
}

static GridWriter *create_file(const Task *task, const Pipeline *pipeline, const Extent *extent,
                               Error *err) {
    const ClipSet *clips = pipeline->clips;
    AUTO(free) const char **names = allocate(clips_count(clips), sizeof *names, err);
    AUTO(free) char *spec = fields_dump(task->spec, err);
    TRY(names && spec);
    for (size_t i = 0; i < clips_count(clips); i++)
        names[i] = clips_at(clips, i)->name;
    char sha256[SHA256_HEX_SIZE];
    if (pipeline->settings.model)
        TRY(file_sha256(sha256, &(uint64_t){}, task_input(task, "model"), err));
    GridLayout layout = {.grids = extent->grids,
                         .channels = extent->channels,
                         .height = extent->height,
                         .width = extent->width,
                         .dtype = pipeline->dtype,
                         .spec = spec,
                         .model_sha256 = pipeline->settings.model ? sha256 : nullptr,
                         .clip_names = names,
                         .clip_count = clips_count(clips),
                         .class_names = clips_dataset(clips)->classes.items,
                         .class_count = clips_dataset(clips)->classes.count};
    return grid_writer_create(task->output, &layout, err);
}

// `checkpoint` is null unless the representation uses a model.
static json_t *write_grids(Task *task, const JobSpec *spec, ClipSet *clips,
                           const Checkpoint *checkpoint, Error *err) {
    const Model *model = checkpoint ? checkpoint->model : nullptr;
    Extent extent;
    TRY(measure(&extent, spec, clips, model, err));
    AUTO(encoder_free) Encoder *encoder = model ? encoder_create(model, err) : nullptr;
    TRY(!model || encoder);
    if (model && features_are_time(&checkpoint->inputs))
        TRY(encoder_add_tables(encoder, model, clips_total_events(clips), task->threads, err));
    Meter meter = {task, work(extent.grids, (uint64_t)extent.events)};
    Pipeline pipeline = {
        .clips = clips,
        .window = &spec->window,
        .grouping = {extent.width, extent.height, (uint32_t)spec->downscale, spec->polarity},
        .representation = representations[spec->representation],
        .settings = extent.settings,
        .stack = (size_t)spec->stack,
        .dtype = spec->dtype,
        .threads = task->threads,
        .on_progress = on_progress,
        .context = &meter};
    pipeline.settings.model = model;
    pipeline.settings.encoder = encoder;
    if (checkpoint)
        pipeline.settings.inputs = checkpoint->inputs;
    pipeline.form = pipeline.representation->form(&pipeline.settings);
    AUTO(grid_writer_free) GridWriter *writer = create_file(task, &pipeline, &extent, err);
    uint64_t events;
    TRY(writer && pipeline_run(&pipeline, writer, &events, err) && grid_writer_finish(writer, err));
    return json_pack("{sI sI s[IIII] sI sI}", "grids", (json_int_t)extent.grids, "events",
                     (json_int_t)events, "shape", (json_int_t)extent.grids,
                     (json_int_t)extent.channels, (json_int_t)extent.height,
                     (json_int_t)extent.width, "clips", (json_int_t)clips_count(clips),
                     "empty_clips", (json_int_t)extent.empty_clips);
}

json_t *task_encode(Task *task, Error *err) {
    double started_s = clock_seconds();
    JobSpec spec;
    json_auto_t *parsed = job_spec_parse(&spec, task->spec, err);
    TRY(parsed);
    AUTO(checkpoint_free) Checkpoint *checkpoint = nullptr;
    if (representations[spec.representation]->uses_model)
        TRY(checkpoint = checkpoint_read(task_input(task, "model"), err));
    AUTO(clips_free) ClipSet *clips = task_open_clips(task, &spec, spec.split, err);
    TRY(clips && task_denoise(task, clips, &spec.denoise, DENOISE_SHARE, err));
    if (task->denoised.events > 0 && clips_total_events(clips) == 0 && !spec.window.ends_us)
        FAIL(err, ERR_NO_EVENTS, "the input gives no grid: \"denoise\" removed every event");
    TRY(task_limit_product(task, err));
    json_t *result = write_grids(task, &spec, clips, checkpoint, err);
    json_object_set_new(result, "seconds", json_real(clock_seconds() - started_s));
    return result;
}
