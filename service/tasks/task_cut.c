// The task that makes a dataset of time ranges of recordings. It copies their events, so that the
// dataset outlives the recordings.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/text.h"
#include "service/datasets/layout.h"
#include "service/tasks/task_parts.h"
#include "storage/files.h"

enum { COPY_EVENTS = 1 << 13, STORED_EVENT_BYTES = 8 };

typedef struct {
    const char *recording, *class_name, *split;
    int64_t t_start_us, t_end_us;
} Item;

static const Field item_fields[] = {
    {FIELD(Item, recording, FIELD_TEXT)},
    {.name = "class", .type = FIELD_TEXT, .offset = offsetof(Item, class_name), .max = 255},
    {FIELD(Item, split, FIELD_TEXT)},
    {FIELD(Item, t_start_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US},
    {FIELD(Item, t_end_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US},
    {},
};
// NOLINTNEXTLINE(misc-redundant-expression)
static_assert(FIELD_UNSET == NO_TIME, "a bound that is not given goes into the label as it is");

typedef struct {
    ClipLabel label;     // its texts are the item's; its name is made when it is written
    size_t recording;    // an index into the plan's recordings
    uint64_t first, end; // counted from the recording's first event
} Range;

// Every item is checked before any is copied.
typedef struct {
    ClipSet *recordings;
    json_t *indexes; // of the recordings, by id
    ARRAY(Range) ranges;
    double events;
} Plan;

static void auto_plan_free(Plan *plan) {
    clips_free(plan->recordings);
    json_decref(plan->indexes);
    free(plan->ranges.items);
}

static bool open_recordings(Plan *plan, json_t *recordings, Error *err) {
    TRY((plan->recordings = clips_create(err)) && (plan->indexes = json_made(json_object(), err)));
    const char *id;
    json_t *input;
    json_object_foreach(recordings, id, input) {
        json_t *index = json_integer((json_int_t)clips_count(plan->recordings));
        if (json_object_set_new(plan->indexes, id, index) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
        TRY(clips_add_recording(plan->recordings, json_text_at(input, "file"),
                                json_text_at(input, "name"), err));
    }
    return true;
}

// Class 3 is class "3".
static void spell_class(json_t *item) {
    const json_t *value = json_object_get(item, "class");
    double number = json_number_value(value);
    if (json_is_integer(value))
        json_object_set_new(item, "class", json_sprintf("%lld", json_integer_value(value)));
    else if (json_is_real(value) && number == trunc(number) && fabs(number) <= 0x1p53)
        json_object_set_new(item, "class", json_sprintf("%lld", (long long)number));
}

static bool find_events(Range *range, ClipSet *recordings, Error *err) {
    const Clip *clip = clips_at(recordings, range->recording);
    int64_t start_us = range->label.t_start_us, end_us = range->label.t_end_us;
    if (end_us != NO_TIME && end_us <= start_us)
        FAIL(err, ERR_INVALID,
             "\"t_end_us\" (%" PRId64 ") must be after \"t_start_us\" (%" PRId64 ")", end_us,
             start_us);
    range->end = clip->events;
    TRY(clips_seek(recordings, &range->first, clip, start_us, err));
    TRY(end_us == NO_TIME || clips_seek(recordings, &range->end, clip, end_us, err));
    if (range->first == range->end)
        FAIL(err, ERR_NO_EVENTS,
             "there are no events from \"t_start_us\" up to \"t_end_us\"; those of %s run from "
             "%" PRId64 " to %" PRId64 " microseconds, on the file's own clock",
             clip->name, clip->t_first_us, clip->t_last_us);
    return true;
}

static bool plan_item(Plan *plan, json_t *given, Error *err) {
    spell_class(given);
    Item item;
    json_auto_t *parsed = fields_parse(&item, item_fields, given, err);
    TRY(parsed);
    if (!item.recording)
        FAIL(err, ERR_INVALID, "\"recording\" is required: the id of a stored recording");
    Range range = {.label = {.clip = plan->ranges.count,
                             .class_name = json_text_at(given, "class"),
                             .split = item.split ? split_named(item.split) : nullptr,
                             .t_start_us = item.t_start_us,
                             .t_end_us = item.t_end_us},
                   .recording =
                       (size_t)json_integer_value(json_object_get(plan->indexes, item.recording))};
    if (item.split && !range.label.split)
        FAIL(err, ERR_INVALID, "\"split\" must be one of train, val, test, not \"%.80s\"",
             item.split);
    TRY(find_events(&range, plan->recordings, err));
    plan->events += (double)(range.end - range.first);
    return PUSH(plan->ranges, range, err);
}

static bool check_size(const Plan *plan, const Task *task, Error *err) {
    double bytes = plan->events * STORED_EVENT_BYTES;
    double max_bytes = json_number_value(json_object_get(task->spec, "max_bytes"));
    if (bytes > max_bytes)
        FAIL(err, ERR_LIMIT,
             "the items hold %.0f bytes of events, over the limit of %.0f (--import-output-bytes)",
             bytes, max_bytes);
    double room_bytes = json_number_value(json_object_get(task->spec, "room_bytes"));
    if (bytes > room_bytes)
        FAIL(err, ERR_QUOTA,
             "the items hold %.0f bytes of events, and %.0f are left of your quota (--quota-bytes)",
             bytes, room_bytes);
    if (bytes + SPARE_DISK_BYTES > (double)file_free_space(task->folder))
        FAIL(err, ERR_NO_SPACE, "the server's disk has no room for the items' %.0f bytes of events",
             bytes);
    return true;
}

// Such as "user01.aedat[100:200]" or "user01.aedat[100:]"; a whole recording keeps its own name.
static char *range_name(const char *recording, const ClipLabel *label, Error *err) {
    char start[24] = "", end[24] = "";
    if (label->t_start_us != NO_TIME)
        snprintf(start, sizeof start, "%" PRId64, label->t_start_us);
    if (label->t_end_us != NO_TIME)
        snprintf(end, sizeof end, "%" PRId64, label->t_end_us);
    return *start || *end ? text_format(err, "%s[%s:%s]", recording, start, end)
                          : text_format(err, "%s", recording);
}

static bool copy_range(EventWriter *writer, ClipSet *recordings, const Range *range, Error *err) {
    const Clip *clip = clips_at(recordings, range->recording);
    Event events[COPY_EVENTS];
    for (uint64_t at = range->first; at < range->end; at += COPY_EVENTS) {
        size_t count = MIN(range->end - at, COPY_EVENTS);
        TRY(clips_read(recordings, events, clip, at, count, err) &&
            event_writer_append(writer, events, count, err));
    }
    ClipLabel label = range->label;
    AUTO(free) char *name = range_name(clip->name, &label, err);
    TRY(label.name = name);
    return event_writer_end_clip(writer, &(EventClip){}, clip->width, clip->height, err) &&
           event_writer_label(writer, &label, err);
}

static json_t *name_list(const Names *names) {
    json_auto_t *list = json_array();
    for (size_t i = 0; i < names->count; i++)
        TRY(json_array_append_new(list, json_string(names->items[i])) == 0);
    return TAKE(list);
}

// As a job will see it.
static json_t *describe(const char *path, Error *err) {
    AUTO(clips_free) ClipSet *clips = clips_create(err);
    TRY(clips && clips_add_dataset(clips, path, ALL_SPLITS, err));
    const Dataset *dataset = clips_dataset(clips);
    return json_made(
        json_pack("{sI so so sI si si s[] si s[]}", "clips", (json_int_t)clips_count(clips),
                  "classes", name_list(&dataset->classes), "splits", name_list(&dataset->splits),
                  "events", (json_int_t)clips_total_events(clips), "width", (int)dataset->width,
                  "height", (int)dataset->height, "skipped", "skipped_count", 0, "warnings"),
        err);
}

json_t *task_cut_dataset(Task *task, Error *err) {
    AUTO(plan_free) Plan plan = {};
    TRY(open_recordings(&plan, json_object_get(task->inputs, "recordings"), err));
    const json_t *items = json_object_get(task->spec, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!plan_item(&plan, json_array_get(items, i), err))
            FAIL_CONTEXT(err, "items[%zu]", i);
    TRY(check_size(&plan, task, err));
    AUTO(event_writer_free) EventWriter *writer = event_writer_create(task->output, err);
    TRY(writer);
    event_writer_expect_sync(writer);
    for (size_t i = 0; i < plan.ranges.count; i++)
        TRY(copy_range(writer, plan.recordings, &plan.ranges.items[i], err));
    TRY(event_writer_finish(writer, err));
    return describe(task->output, err);
}
