// Encodes all of a job's clips, or a part of them, or joins the parts (split.h).
#include "common/clock.h"
#include "service/grids/pipeline.h"
#include "service/jobs/extent.h"
#include "service/tasks/checkpoint.h"
#include "service/tasks/split_parts.h"

static constexpr double DENOISE_SHARE = 0.3; // of the progress

typedef struct {
    Task *task;
    const JobSpec *spec;
    ClipSet *clips;
    // Both are null unless the representation uses a model.
    const Checkpoint *checkpoint;
    const char *model_sha256;
    Extent extent;   // the grids' size is the whole job's, and the counts are this file's
    uint64_t events; // in its grids
    double started_s;
} Encoding;

static void on_progress(void *context, uint64_t grids, uint64_t events) {
    const Encoding *job = context;
    double estimate = extent_work(job->extent.grids, (uint64_t)job->extent.events);
    if (task_report_due(job->task))
        task_report(job->task,
                    json_pack("{sf}", "fraction", MIN(extent_work(grids, events) / estimate, 1)));
}

static const char *why_no_grids(const Encoding *job) {
    const DenoiseCounts *denoised = &job->task->denoised;
    if (denoised->events > 0 &&
        denoised->events == denoised->hot_pixel + denoised->refractory + denoised->background)
        return "\"denoise\" removed every event";
    if (clips_total_events(job->clips) == 0)
        return "no events are left; check \"t_start_us\" and \"t_end_us\", which are on the "
               "recording's own clock";
    return job->spec->window.tail == TAIL_DROP
               ? "no \"window\" is complete, and \"tail\" drops the partial one"
               : "every event comes before \"origin_us\", which is on the recording's own clock";
}

static bool settle(Encoding *job, Error *err) {
    size_t latent = job->checkpoint ? (size_t)shape_latent(&job->checkpoint->model->shape) : 0;
    TRY(extent_settle(&job->extent, job->spec, latent, err));
    if (job->extent.grids == 0 && job->task->part == WHOLE_TASK)
        FAIL(err, ERR_NO_EVENTS, "the input gives no grid: %s", why_no_grids(job));
    return true;
}

// Keeps and filters clips [first, end). The others count towards the grids' size and the limits.
static bool take_clips(Encoding *job, size_t first, size_t end, Error *err) {
    Extent others = {};
    for (size_t i = 0; i < clips_count(job->clips); i++)
        if (i < first || i >= end)
            TRY(extent_add(&others, job->spec, clips_at(job->clips, i), err));
    clips_keep_run(job->clips, first, end);
    TRY(task_denoise(job->task, job->clips, &job->spec->denoise, DENOISE_SHARE, err));
    job->extent = (Extent){.grids = others.grids, .width = others.width, .height = others.height};
    TRY(extent_add_all(&job->extent, job->spec, job->clips, err) && settle(job, err));
    job->extent.grids -= others.grids;
    return true;
}

static GridWriter *create_file(const Encoding *job, Error *err) {
    const ClipSet *clips = job->clips;
    AUTO(free) const char **names = allocate(clips_count(clips), sizeof *names, err);
    AUTO(free) char *spec = fields_dump(job->task->spec, err);
    TRY(names && spec && task_limit_product(job->task, err));
    for (size_t i = 0; i < clips_count(clips); i++)
        names[i] = clips_at(clips, i)->name;
    GridLayout layout = {.grids = job->extent.grids,
                         .channels = job->extent.channels,
                         .height = job->extent.height,
                         .width = job->extent.width,
                         .dtype = job->spec->dtype,
                         .spec = spec,
                         .model_sha256 = job->model_sha256,
                         .clip_names = names,
                         .clip_count = clips_count(clips),
                         .class_names = clips_dataset(clips)->classes.items,
                         .class_count = clips_dataset(clips)->classes.count};
    return grid_writer_create(job->task->output, &layout, err);
}

static bool encode_clips(Encoding *job, size_t first, size_t end, Error *err) {
    const JobSpec *spec = job->spec;
    const Checkpoint *checkpoint = job->checkpoint;
    // Tables change the last bits, so they follow from a number that every part knows: the events
    // of all clips, before the filters.
    uint64_t job_events = clips_total_events(job->clips);
    TRY(take_clips(job, first, end, err));
    const Model *model = checkpoint ? checkpoint->model : nullptr;
    AUTO(encoder_free) Encoder *encoder = model ? encoder_create(model, err) : nullptr;
    TRY(!model || encoder);
    if (model && features_are_time(&checkpoint->inputs))
        TRY(encoder_add_tables(encoder, model, job_events, job->task->threads, err));
    Pipeline pipeline = {.clips = job->clips,
                         .window = &spec->window,
                         .grouping = {job->extent.width, job->extent.height,
                                      (uint32_t)spec->downscale, spec->polarity},
                         .representation = representations[spec->representation],
                         .settings = job->extent.settings,
                         .stack = (size_t)spec->stack,
                         .dtype = spec->dtype,
                         .threads = job->task->threads,
                         .on_progress = on_progress,
                         .context = job};
    pipeline.settings.model = model;
    pipeline.settings.encoder = encoder;
    if (checkpoint)
        pipeline.settings.inputs = checkpoint->inputs;
    pipeline.form = pipeline.representation->form(&pipeline.settings);
    AUTO(grid_writer_free) GridWriter *writer = create_file(job, err);
    return writer && pipeline_run(&pipeline, writer, &job->events, err) &&
           grid_writer_finish(writer, err);
}

static bool join_parts(Encoding *job, Split *split, Error *err) {
    Tally tally;
    TRY(split_collect(split, &tally, job->task, err));
    TRY(extent_add_all(&job->extent, job->spec, job->clips, err));
    // With filters, only the parts know these.
    job->extent.grids = tally.grids;
    job->extent.empty_clips = tally.empty_clips;
    job->events = tally.events;
    job->started_s -= tally.seconds;
    TRY(settle(job, err));
    AUTO(grid_writer_free) GridWriter *writer = create_file(job, err);
    return writer && split_join(split, writer, job->task, err) && grid_writer_finish(writer, err);
}

static json_t *describe(const Encoding *job) {
    const Extent *extent = &job->extent;
    return json_pack("{sI sI s[IIII] sI sI sf}", "grids", (json_int_t)extent->grids, "events",
                     (json_int_t)job->events, "shape", (json_int_t)extent->grids,
                     (json_int_t)extent->channels, (json_int_t)extent->height,
                     (json_int_t)extent->width, "clips", (json_int_t)clips_count(job->clips),
                     "empty_clips", (json_int_t)extent->empty_clips, "seconds",
                     clock_seconds() - job->started_s);
}

static json_t *run_split(Encoding *job, Error *err) {
    AUTO(split_free) Split *split =
        split_plan(job->task, job->spec, job->clips, job->model_sha256, err);
    TRY(split);
    int64_t index = job->task->part;
    if (index == WHOLE_TASK)
        return join_parts(job, split, err) ? describe(job) : nullptr;
    TRY(encode_clips(job, split->parts[index].first, split->parts[index].end, err));
    json_t *result = describe(job);
    json_object_update_new(result,
                           json_pack("{sI ss}", "part", (json_int_t)index, "key", split->key));
    return result;
}

json_t *task_encode(Task *task, Error *err) {
    JobSpec spec;
    Encoding job = {.task = task, .spec = &spec, .started_s = clock_seconds()};
    json_auto_t *parsed = job_spec_parse(&spec, task->spec, err);
    TRY(parsed);
    AUTO(checkpoint_free) Checkpoint *checkpoint = nullptr;
    char model_sha256[SHA256_HEX_SIZE];
    if (representations[spec.representation]->uses_model) {
        TRY(job.checkpoint = checkpoint = checkpoint_read(task_input(task, "model"), err));
        TRY(file_sha256(model_sha256, &(uint64_t){}, task_input(task, "model"), err));
        job.model_sha256 = model_sha256;
    }
    AUTO(clips_free) ClipSet *clips = job.clips = task_open_clips(task, &spec, spec.split, err);
    TRY(clips);
    if (task->parts > 1)
        return run_split(&job, err);
    return encode_clips(&job, 0, clips_count(clips), err) ? describe(&job) : nullptr;
}
