#include "common/clock.h"
#include "service/events/excerpts.h"
#include "service/grids/sample.h"
#include "service/lstm/trainer.h"
#include "service/tasks/checkpoint.h"
#include "service/tasks/saver.h"
#include "service/tasks/task_parts.h"

enum { VALIDATION_SHARE = 10 }; // one sequence in ten
enum { LOSSES_A_REPORT = 64 };  // so that a report is a line of under 4096 bytes
// What is filtered for a sample, at first.
enum { FILTERED_EVENTS = 1 << 23, FILTERED_EVENTS_A_SEQUENCE = 128 };
static constexpr double DENOISE_SHARE = 0.05; // of the progress

// Progress shows an epoch only if a kill would set the run back by no more than this from its end.
static constexpr double MAX_SETBACK_S = 0.5;

typedef struct {
    Task *task;
    Checkpoint *checkpoint;
    Saver *saver;        // Null unless the task is resumable
    double started_s;    // as if earlier tries had led straight up to this one
    Mark latest;         // the last epoch's end
    int64_t shown_epoch; // its loss and those before it have been reported
    double fraction;
} Training;

static json_t *describe_epoch(const Checkpoint *checkpoint, int64_t epoch, double fraction) {
    if (epoch == 0)
        return json_pack("{sf}", "fraction", fraction);
    Loss loss = checkpoint_loss(checkpoint, epoch);
    return json_pack("{sf sI sf sf}", "fraction", fraction, "epoch", (json_int_t)epoch,
                     "training_loss", loss.training_loss, "validation_loss", loss.validation_loss);
}

// Epochs may be faster than progress, so their losses go ahead of it in reports of their own, as
// {"losses": part of a curve}. Only the server, whose tasks are resumable, has a use for them.
static void report_losses(Training *training, int64_t last_epoch) {
    const Progress *progress = &training->task->progress;
    Loss points[LOSSES_A_REPORT];
    size_t count = 0;
    while (training->shown_epoch < last_epoch) {
        int64_t epoch = ++training->shown_epoch;
        if (training->task->resumable && curve_keeps(epoch, last_epoch))
            points[count++] = checkpoint_loss(training->checkpoint, epoch);
        if (count == LOSSES_A_REPORT || (count > 0 && epoch == last_epoch)) {
            json_auto_t *report = json_pack("{so}", "losses", curve_to_json(points, count));
            if (report && progress->report)
                progress->report(progress->context, report);
            count = 0;
        }
    }
}

static int64_t safe_epoch(const Training *training) {
    Mark saved = training->saver ? saver_saved(training->saver) : training->latest;
    bool is_close = saved.epoch > 0 && training->latest.seconds - saved.seconds <= MAX_SETBACK_S;
    return MAX(training->shown_epoch, is_close ? training->latest.epoch : saved.epoch);
}

static void on_progress(void *context, double fraction) {
    Training *training = context;
    training->fraction = fraction;
    if (!task_report_due(training->task))
        return;
    report_losses(training, safe_epoch(training));
    task_report(training->task,
                describe_epoch(training->checkpoint, training->shown_epoch, fraction));
}

static bool on_epoch(void *context, const EpochReport *epoch, Error *err) {
    Training *training = context;
    TRY(PUSH(training->checkpoint->training_loss, (float)epoch->training_loss, err) &&
        PUSH(training->checkpoint->validation_loss, (float)epoch->validation_loss, err));
    training->latest = (Mark){.epoch = epoch->epoch,
                              .seconds = clock_seconds() - training->started_s,
                              .fraction = task_fraction(training->task, training->fraction)};
    if (training->saver && epoch->epoch < epoch->planned_epochs)
        saver_offer(training->saver, epoch->state, training->latest);
    on_progress(training, training->fraction);
    return true;
}

// The state that an earlier try saved, or null to start afresh.
static TrainState *take_up(Training *training) {
    Task *task = training->task;
    TrainState *state = resume_read(&training->latest, training->checkpoint, task->folder);
    TRY(state);
    const Mark *mark = &training->latest;
    training->started_s -= mark->seconds;
    task->resumed = describe_epoch(training->checkpoint, mark->epoch, mark->fraction);
    json_object_update_new(task->resumed,
                           json_pack("{sI sf}", "resumed_from_epoch", (json_int_t)mark->epoch,
                                     "resumed_from_fraction", mark->fraction));
    report_losses(training, mark->epoch);
    task_report(task, json_pack("{sf}", "fraction", 0.0));
    return state;
}

// Trains the checkpoint's model, and has stopped saving when it returns.
static bool train(TrainResult *result, Training *training, const Sequences *training_set,
                  const Sequences *validation_set, const TrainOptions *options, Error *err) {
    AUTO(saver_free) Saver *saver = nullptr;
    if (training->task->resumable) {
        SaverSetup setup = {training->task->folder, training->checkpoint, training_set,
                            options->aligned, training->latest};
        TRY(training->saver = saver = saver_create(&setup, err));
    }
    return train_model(training->checkpoint->model, result, training_set, validation_set, options,
                       err);
}

static Model *first_model(const Task *task, const JobSpec *spec, Error *err) {
    if (spec->init_model) {
        AUTO(checkpoint_free) Checkpoint *initial = checkpoint_read(task_input(task, "model"), err);
        return initial ? TAKE(initial->model) : nullptr;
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
        AUTO(sample_free) Sample *sample =
            draw_from_part(task, &whole, spec, split, count, events, err);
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
    Training training = {.task = task, .started_s = clock_seconds()};
    JobSpec spec;
    AUTO(checkpoint_free) Checkpoint *checkpoint = NEW(Checkpoint, err);
    TRY(checkpoint && (checkpoint->spec = job_spec_parse(&spec, task->spec, err)));
    checkpoint->inputs = spec.input_list;
    checkpoint->targets = spec.target_list;
    TRY(checkpoint->model = first_model(task, &spec, err));
    bool aligned = spec.preset == PRESET_RICH && shape_can_align(&checkpoint->model->shape);
    if (aligned)
        model_align(checkpoint->model);
    TRY(task_check_product(task, checkpoint->model->parameter_count * sizeof(float), err));
    training.checkpoint = checkpoint;
    AUTO(train_state_free) TrainState *resumed = task->resumable ? take_up(&training) : nullptr;
    AUTO(sample_free) Sample *sample =
        draw_sample(task, &spec, spec.split, spec.max_sequences, err);
    TRY(sample);

    // A lone sequence has to serve for both.
    size_t held_out = MAX(sample->count / VALIDATION_SHARE, 1);
    Sequences training_set = sample_part(sample, 0, MAX(sample->count - held_out, 1));
    Sequences validation_set = sample_part(sample, sample->count - held_out, held_out);
    AUTO(sample_free) Sample *other = nullptr;
    if (spec.validation_split) {
        DenoiseCounts of_training = task->denoised;
        TRY(other = draw_sample(task, &spec, spec.validation_split,
                                MAX(spec.max_sequences / VALIDATION_SHARE, 1), err));
        task->denoised = of_training;
        training_set = sample_part(sample, 0, sample->count);
        validation_set = sample_part(other, 0, other->count);
    }
    TrainOptions options = {.epochs = spec.epochs,
                            .min_steps = spec.min_steps,
                            .patience = spec.patience,
                            .batch_size = spec.batch_size,
                            .learning_rate = spec.learning_rate,
                            .seed = (uint64_t)spec.seed,
                            .aligned = aligned,
                            .threads = task->threads,
                            .resume = resumed,
                            .on_progress = on_progress,
                            .on_epoch = on_epoch,
                            .context = &training};
    TrainResult result;
    TRY(train(&result, &training, &training_set, &validation_set, &options, err));
    TRY(task_limit_product(task, err) && checkpoint_write(checkpoint, task->output, err));
    report_losses(&training, result.epochs);
    task_report(task, describe_epoch(checkpoint, result.epochs, training.fraction));
    // The loss is given as the checkpoint stores it, so that the job and its model agree.
    return json_pack("{sf sf sI sI sI sI sb sf sO*}", "validation_loss",
                     (double)(float)result.validation_loss, "baseline_loss", result.baseline_loss,
                     "sequences", (json_int_t)result.sequences, "epochs", (json_int_t)result.epochs,
                     "best_epoch", (json_int_t)result.best_epoch, "steps", (json_int_t)result.steps,
                     "stopped_early", result.stopped_early, "seconds",
                     clock_seconds() - training.started_s, "resumed_from_epoch",
                     json_object_get(task->resumed, "resumed_from_epoch"));
}
