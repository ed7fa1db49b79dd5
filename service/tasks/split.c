#include "service/tasks/split.h"

#include <string.h>

#include "common/json.h"
#include "common/text.h"
#include "service/events/clips.h"

static bool count_clips(size_t *count, const json_t *request, Error *err) {
    const json_t *inputs = json_object_get(request, "inputs");
    const char *dataset = json_text_at(inputs, "dataset");
    *count = json_array_size(json_object_get(inputs, "recordings"));
    if (!dataset)
        return true;
    const char *split = json_text_at(json_object_get(request, "spec"), "split") ?: ALL_SPLITS;
    AUTO(clips_free) ClipSet *clips = clips_create(err);
    TRY(clips && clips_add_dataset(clips, dataset, split, err));
    *count += clips_count(clips);
    return true;
}

bool split_count_parts(size_t *parts, const json_t *request, size_t max_parts, Error *err) {
    size_t clips = 1;
    if (max_parts > 1 && strcmp(json_text_at(request, "task") ?: "", "encode") == 0)
        TRY(count_clips(&clips, request, err));
    *parts = MAX(MIN(clips, max_parts), 1);
    return true;
}

char *split_part_folder(const char *folder, size_t part, Error *err) {
    return text_format(err, "%s/part-%zu", folder, part);
}
