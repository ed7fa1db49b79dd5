// The step of a train or an encode task that filters its clips.
#include "service/events/denoise.h"
#include "service/tasks/task_parts.h"

typedef struct {
    Task *task;
    double share;
} Step;

static void on_progress(void *context, double fraction) {
    const Step *step = context;
    if (task_report_due(step->task))
        task_report(step->task, json_pack("{sf}", "fraction", fraction * step->share));
}

bool task_denoise(Task *task, ClipSet *clips, const DenoiseSpec *spec, double share, Error *err) {
    if (!spec->on)
        return true;
    Denoising denoising = {spec, task->folder, task->threads, on_progress, &(Step){task, share}};
    TRY(denoise_clips(clips, &task->denoised, &denoising, err));
    task->fraction_before += (1 - task->fraction_before) * share;
    return true;
}

json_t *task_describe_denoising(const DenoiseCounts *counts) {
    return json_pack("{sI s{sI sI sI}}", "events", (json_int_t)counts->events, "removed",
                     "hot_pixel", (json_int_t)counts->hot_pixel, "refractory",
                     (json_int_t)counts->refractory, "background", (json_int_t)counts->background);
}
