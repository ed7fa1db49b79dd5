#include "common/clock.h"
#include "service/events/excerpts.h"
#include "service/grids/sample.h"
#include "service/jobs/checkpoint.h"
#include "service/jobs/task_parts.h"
#include "service/lstm/trainer.h"

enum { VALIDATION_SHARE = 10 }; // one sequence in ten
// What is filtered for a sample, at first.
enum { FILTERED_EVENTS = 1 << 23, FILTERED_EVENTS_A_SEQUENCE = 128 };
static const double DENOISE_SHARE = 0.05; // of the progress

typedef struct {
    Task *task;
    Checkpoint *checkpoint;
    EpochReport last;
    double fraction;
} Training;

static void report(const Training *training) {
    const EpochReport *last = &training->last;
    json_t *progress = json_pack("{sf}", "fraction", training->fraction);
    if (last->epoch > 0)
        json_object_update_new(progress, json_pack("{sI sf sf}", "epoch", (json_int_t)last->epoch,
                                                   "training_loss", last->training_loss,
                                                   "validation_loss", last->validation_loss));
    task_report(training->task, progress);
}

static void on_progress(void *context, double fraction) {
    Training *training = context;
    training->fraction = fraction;
    if (task_report_due(training->task))
        report(training);
}

static bool on_epoch(void *context, const EpochReport *epoch, Error *err) {
    Training *training = context;
    training->last = *epoch;
    on_progress(training, training->fraction);
    return PUSH(training->checkpoint->training_loss, (float)epoch->training_loss, err) &&
           PUSH(training->checkpoint->validation_loss, (float)epoch->validation_loss, err);
}

static Model *first_model(const Task *task, const JobSpec *spec, Error *err) {
    if (spec->init_model) {
        AUTO(checkpoint_free) Checkpoint *initial = checkpoint_read(task_input(task, "model"), err);
        return initial ? TAKE(initial->model) : NULL;
    }
    Shape shape = {.inputs = spec->input_list.count,
                   .targets = spec->target_list.count,
                   .layers = (int)json_array_size(spec->layers)};
    for (int k = 0; k < shape.layers; k++)
        shape.widths[k] = (int)json_integer_value(json_array_get(spec->layers, (size_t)k));
    Model *model = model_create(&shape, err);
    TRY(model);
    model_randomize(model, (uint64_t)spec->seed);
    return model;
}

// With "denoise", from about `events` of the input. Sets `whole` if that was all of it.
static Sample *draw_from_part(Task *task, bool *whole, const JobSpec *spec, const char *split,
                              int64_t count, uint64_t events, Error *err) {
    AUTO(clips_free) ClipSet *clips = task_open_clips(task, spec, split, err);
    TRY(clips);
    uint64_t total = clips_total_events(clips);
    Excerpts excerpts = {&spec->window, events, denoise_memory_us(&spec->denoise),
                         (uint64_t)spec->seed};
    TRY(!spec->denoise.on || excerpts_take(clips, &excerpts, err));
    *whole = clips_total_events(clips) == total;
    TRY(task_denoise(task, clips, &spec->denoise, DENOISE_SHARE, err));
    SampleSpec wanted = {.clips = clips,
                         .window = &spec->window,
                         .polarity = spec->polarity,
                         .downscale = (uint32_t)spec->downscale,
                         .inputs = &spec->input_list,
                         .targets = &spec->target_list,
                         .max_sequences = (size_t)count,
                         .max_length = MAX_TRAINING_LENGTH,
                         .seed = (uint64_t)spec->seed};
    return sample_draw(&wanted, err);
}

static Sample *draw_sample(Task *task, const JobSpec *spec, const char *split, int64_t count,
                           Error *err) {
    for (uint64_t events = (uint64_t)MAX(FILTERED_EVENTS, FILTERED_EVENTS_A_SEQUENCE * count);;
         events *= 4) {
        bool whole;
        AUTO(sample_free)
        Sample *sample = draw_from_part(task, &whole, spec, split, count, events, err);
        TRY(sample);
        if (whole && sample->count == 0)
            FAIL(err, ERR_NO_EVENTS,
                 "no events are left to train on; check the time range, %s\"window\" and "
                 "\"polarity\"",
                 spec->denoise.on ? "\"denoise\", " : "");
        if (whole || sample->count == (size_t)count)
            return TAKE(sample);
    }
}

json_t *task_train(Task *task, Error *err) {
    double started_s = clock_seconds();
    JobSpec spec;
    AUTO(checkpoint_free) Checkpoint *checkpoint = NEW(Checkpoint, err);
    TRY(checkpoint && (checkpoint->spec = job_spec_parse(&spec, task->spec, err)));
    checkpoint->inputs = spec.input_list;
    checkpoint->targets = spec.target_list;
    TRY(checkpoint->model = first_model(task, &spec, err));
    bool aligned = spec.preset == PRESET_RICH && shape_can_align(&checkpoint->model->shape);
    if (aligned)
        model_align(checkpoint->model);
    AUTO(sample_free)
    Sample *sample = draw_sample(task, &spec, spec.split, spec.max_sequences, err);
    TRY(sample);

    // A lone sequence has to serve for both.
    size_t held_out = MAX(sample->count / VALIDATION_SHARE, 1);
    Sequences training_set = sample_part(sample, 0, MAX(sample->count - held_out, 1));
    Sequences validation_set = sample_part(sample, sample->count - held_out, held_out);
    AUTO(sample_free) Sample *other = NULL;
    if (spec.validation_split) {
        DenoiseCounts of_training = task->denoised;
        TRY(other = draw_sample(task, &spec, spec.validation_split,
                                MAX(spec.max_sequences / VALIDATION_SHARE, 1), err));
        task->denoised = of_training;
        training_set = sample_part(sample, 0, sample->count);
        validation_set = sample_part(other, 0, other->count);
    }
    Training training = {.task = task, .checkpoint = checkpoint};
    TrainOptions options = {.epochs = spec.epochs,
                            .min_steps = spec.min_steps,
                            .patience = spec.patience,
                            .batch_size = spec.batch_size,
                            .learning_rate = spec.learning_rate,
                            .seed = (uint64_t)spec.seed,
                            .aligned = aligned,
                            .threads = task->threads,
                            .on_progress = on_progress,
                            .on_epoch = on_epoch,
                            .context = &training};
    TrainResult result;
    TRY(train_model(checkpoint->model, &result, &training_set, &validation_set, &options, err));
    report(&training);
    TRY(checkpoint_write(checkpoint, task->output, err));
    // The loss is given as the checkpoint stores it, so that the job and its model agree.
    return json_pack("{sf sf sI sI sI sI sb sf}", "validation_loss",
                     (double)(float)result.validation_loss, "baseline_loss", result.baseline_loss,
                     "sequences", (json_int_t)result.sequences, "epochs", (json_int_t)result.epochs,
                     "best_epoch", (json_int_t)result.best_epoch, "steps", (json_int_t)result.steps,
                     "stopped_early", result.stopped_early, "seconds", clock_seconds() - started_s);
}
