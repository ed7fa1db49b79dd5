#include <string.h>

#include "common/version.h"
#include "service/jobs/extent.h"
#include "service/tasks/split_parts.h"

// Whole numbers, so that the sums are the same on every processor. No clip is free.
static double work_at(const JobSpec *spec, const ClipSet *clips, size_t index) {
    return extent_clip_work(spec, clips_at(clips, index)) + 1;
}

// Each run ends nearest to an even share of the work that is left, so that one long clip does not
// starve the runs after it.
static void cut(Split *split, const JobSpec *spec, const ClipSet *clips) {
    double left = 0;
    for (size_t i = 0; i < clips_count(clips); i++)
        left += work_at(spec, clips, i);
    for (size_t i = 0, end = 0; i < split->count; i++) {
        size_t later_parts = split->count - 1 - i, first = end;
        double share = left / (double)(later_parts + 1), taken = work_at(spec, clips, end++);
        while (end < clips_count(clips) - later_parts &&
               (later_parts == 0 || taken + work_at(spec, clips, end) / 2 <= share))
            taken += work_at(spec, clips, end++);
        split->parts[i] = (SplitPart){.first = first, .end = end};
        left -= taken;
    }
}

static bool make_key(Split *split, const Task *task, const ClipSet *clips, const char *model_sha256,
                     Error *err) {
    json_t *ends = json_array();
    for (size_t i = 0; i < split->count; i++)
        json_array_append_new(ends, json_integer((json_int_t)split->parts[i].end));
    json_auto_t *causes = json_pack("[s O O s? I o]", EVENT_LSTM_VERSION, task->spec, task->inputs,
                                    model_sha256, (json_int_t)clips_total_events(clips), ends);
    AUTO(free) char *text = json_dumps(causes, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return sha256_of(split->key, text, strlen(text), err);
}

Split *split_plan(const Task *task, const JobSpec *spec, const ClipSet *clips,
                  const char *model_sha256, Error *err) {
    if (task->parts > clips_count(clips))
        FAIL(err, ERR_INTERNAL, "%zu clips cannot be split into %zu parts", clips_count(clips),
             task->parts);
    AUTO(split_free) Split *split = NEW(Split, err);
    TRY(split);
    TRY(split->parts = allocate(task->parts, sizeof *split->parts, err));
    split->count = task->parts;
    cut(split, spec, clips);
    TRY(make_key(split, task, clips, model_sha256, err));
    return TAKE(split);
}

void split_free(Split *split) {
    if (split)
        free(split->parts);
    free(split);
}
