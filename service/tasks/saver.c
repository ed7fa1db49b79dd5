#include "service/tasks/saver.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"

// A run shorter than the first is cheaper to repeat than to save.
static constexpr double FIRST_SAVE_S = 0.1;
static constexpr double MIN_INTERVAL_S = 0.2;
// Of one core. Saves may take the larger share to come once in USUAL_INTERVAL_S.
static constexpr double USUAL_CPU_SHARE = 0.01;
static constexpr double MAX_CPU_SHARE = 0.03;
static constexpr double USUAL_INTERVAL_S = 1;
// Scale and offset are fitted to the start of the training set, which is shuffled. A sixteenth of
// it costs about a hundredth of an epoch.
enum { FITTED_PART = 16, MIN_FITTED = 512, MAX_FITTED = 4096 };

struct Saver {
    SaverSetup setup;
    pthread_t thread;
    bool has_thread;
    atomic_bool busy; // while it is set, the rest is the thread's
    Checkpoint *checkpoint;
    TrainState *state;
    Mark mark;
    int64_t exported_epoch; // whose weights the checkpoint's model holds
    double due_s;
    bool failing;
};

Saver *saver_create(const SaverSetup *setup, Error *err) {
    AUTO(saver_free) Saver *saver = NEW(Saver, err);
    TRY(saver && (saver->checkpoint = NEW(Checkpoint, err)));
    const Checkpoint *run = setup->run;
    *saver->checkpoint = (Checkpoint){
        .inputs = run->inputs, .targets = run->targets, .spec = json_incref(run->spec)};
    saver->setup = *setup;
    saver->mark = setup->saved;
    saver->due_s = clock_seconds() + FIRST_SAVE_S;
    return TAKE(saver);
}

static void join(Saver *saver) {
    if (saver->has_thread)
        pthread_join(saver->thread, nullptr);
    saver->has_thread = false;
}

void saver_free(Saver *saver) {
    if (!saver)
        return;
    join(saver);
    checkpoint_free(saver->checkpoint);
    train_state_free(saver->state);
    free(saver);
}

static bool copy_history(History *to, const History *from, Error *err) {
    TRY(RESERVE(*to, from->count, err));
    memcpy(to->items + to->count, from->items + to->count,
           (from->count - to->count) * sizeof *to->items);
    to->count = from->count;
    return true;
}

static bool copy_run(Saver *saver, const TrainState *state, Error *err) {
    const Checkpoint *run = saver->setup.run;
    Checkpoint *copy = saver->checkpoint;
    TRY(copy->model || (copy->model = model_create(&run->model->shape, err)));
    TRY(saver->state || (saver->state = train_state_create(copy->model, err)));
    train_state_copy(saver->state, state);
    return copy_history(&copy->training_loss, &run->training_loss, err) &&
           copy_history(&copy->validation_loss, &run->validation_loss, err);
}

static bool write_copy(Saver *saver, Error *err) {
    const SaverSetup *setup = &saver->setup;
    if (saver->exported_epoch != saver->state->best_epoch) {
        Sequences sample = *setup->training;
        size_t part = MAX(sample.count / FITTED_PART, MIN_FITTED);
        sample.count = MIN(MIN(part, MAX_FITTED), sample.count);
        TRY(train_state_export(saver->checkpoint->model, saver->state, &sample, setup->aligned,
                               err));
        saver->exported_epoch = saver->state->best_epoch;
    }
    return resume_write(setup->folder, saver->checkpoint, saver->state, saver->mark, err);
}

// Only the first of a row of failures is logged.
static void note_outcome(Saver *saver, bool saved, const Error *err) {
    if (!saved && !saver->failing)
        log_entry(LOG_LEVEL_WARNING, "cannot save a checkpoint",
                  json_pack("{so so}", "folder", log_text(saver->setup.folder), "detail",
                            log_text(err->detail)));
    saver->failing = !saved;
}

static double thread_cpu_seconds() {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

static double interval_s(double cpu_s) {
    double usual_s = fmin(cpu_s / USUAL_CPU_SHARE, USUAL_INTERVAL_S);
    return fmax(MIN_INTERVAL_S, fmax(usual_s, cpu_s / MAX_CPU_SHARE));
}

static void *save(void *argument) {
    Saver *saver = argument;
    double began_s = clock_seconds(), cpu_before_s = thread_cpu_seconds();
    Error err;
    note_outcome(saver, write_copy(saver, &err), &err);
    saver->due_s = began_s + interval_s(thread_cpu_seconds() - cpu_before_s);
    saver->busy = false;
    return nullptr;
}

void saver_offer(Saver *saver, const TrainState *state, Mark mark) {
    if (saver->busy || clock_seconds() < saver->due_s)
        return;
    join(saver);
    saver->setup.saved = saver->mark;
    saver->mark = mark;
    Error err;
    if (!copy_run(saver, state, &err)) {
        note_outcome(saver, false, &err);
        saver->due_s = clock_seconds() + MIN_INTERVAL_S;
        return;
    }
    saver->busy = true;
    saver->has_thread = pthread_create(&saver->thread, nullptr, save, saver) == 0;
    if (!saver->has_thread)
        save(saver);
}

Mark saver_saved(Saver *saver) {
    return saver->busy ? saver->setup.saved : saver->mark;
}
