// What is particular to datasets: their list of clips, and those cut from stored recordings.
#include "service/library/internal.h"

#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/limits.h"
#include "storage/event_file.h"

typedef struct {
    const char *name;
    const json_t *items;
} Ranges;

static bool parse_ranges(Ranges *ranges, const json_t *request, Error *err) {
    const json_t *name = json_object_get(request, "name");
    *ranges = (Ranges){json_string_value(name), json_object_get(request, "items")};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)request, key, value) {
        if (value != name && value != ranges->items)
            FAIL(err, ERR_INVALID, "unknown field \"%.80s\"; the fields are: name, items", key);
    }
    if (name && json_string_length(name) == 0)
        FAIL(err, ERR_INVALID, "\"name\" must be UTF-8 text of 1 to %d bytes", MAX_NAME_BYTES);
    if (json_array_size(ranges->items) == 0 || json_array_size(ranges->items) > MAX_UNPACKED_FILES)
        FAIL(err, ERR_INVALID,
             "\"items\" must be a list of 1 to %d objects, as in "
             "{\"items\": [{\"recording\": \"rec_...\", \"class\": \"wave\"}]}",
             MAX_UNPACKED_FILES);
    return true;
}

// {id: {"file", "name"}} for each recording that the items name. The task checks all the rest.
static json_t *locate_recordings(const Caller *caller, const json_t *items, Error *err) {
    json_auto_t *recordings = json_made(json_object(), err);
    TRY(recordings);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *id = json_text_at(json_array_get(items, i), "recording");
        if (!id || !*id || json_object_get(recordings, id))
            continue;
        json_t *input = task_file(caller, KIND_RECORDING, id, err);
        if (!input)
            FAIL_CONTEXT(err, "items[%zu]: \"recording\"", i);
        if (json_object_set_new(recordings, id, input) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
    }
    return TAKE(recordings);
}

json_t *library_cut_dataset(const Caller *caller, Upload *upload, const char *name,
                            const json_t *request, Error *err) {
    const Library *library = caller->library;
    Ranges ranges;
    TRY(parse_ranges(&ranges, request, err));
    TRY(name = settle_name(ranges.name ? ranges.name : name, KIND_DATASET, err));
    json_auto_t *recordings = locate_recordings(caller, ranges.items, err);
    TRY(recordings);
    // A few bytes of JSON can name terabytes of events, so the limits are the largest upload's.
    uint64_t input_bytes = (uint64_t)library->options.max_upload_bytes;
    int64_t room_bytes;
    TRY(quota_room(caller, &room_bytes, err));
    json_auto_t *spec = json_pack("{sO sI sI}", "items", ranges.items, "max_bytes",
                                  (json_int_t)import_limits(library, input_bytes).output_bytes,
                                  "room_bytes", (json_int_t)room_bytes);
    json_auto_t *inputs = json_pack("{sO}", "recordings", recordings);
    Import import = {
        .task = "cut_dataset", .spec = spec, .inputs = inputs, .input_bytes = input_bytes};
    json_t *dataset = upload_add_events(upload, KIND_DATASET, name, import, err);
    // If a recording has been deleted meanwhile, that is the error to give.
    if (!dataset && err->code == ERR_INTERNAL)
        json_decref(locate_recordings(caller, ranges.items, err));
    return dataset;
}

typedef struct {
    ListQuery page; // first, so that its offsets hold
    const char *class_name, *split;
} ClipQuery;

const Field clip_list_fields[] = {
    PAGE_FIELDS,
    {.name = "class",
     .type = FIELD_TEXT,
     .offset = offsetof(ClipQuery, class_name),
     .help = "only those of this class"},
    {FIELD(ClipQuery, split, FIELD_TEXT), .help = "only those of this split"},
    {},
};

static bool passes(const char *filter, const char *value) {
    return !filter || (value && strcmp(filter, value) == 0);
}

static json_t *time_or_null(int64_t t_us) {
    return t_us == NO_TIME ? json_null() : json_integer(t_us);
}

static json_t *clip_document(const EventFile *file, const ClipLabel *label) {
    const EventClip *clip = event_file_clip(file, label->clip);
    return json_pack("{ss ss? ss? sI sI si si sI sI so so}", "name", label->name, "class",
                     label->class_name, "split", label->split, "events", (json_int_t)clip->events,
                     "on_events", (json_int_t)clip->on_events, "width", (int)clip->width, "height",
                     (int)clip->height, "t_first_us", (json_int_t)clip->t_first_us, "t_last_us",
                     (json_int_t)clip->t_last_us, "t_start_us", time_or_null(label->t_start_us),
                     "t_end_us", time_or_null(label->t_end_us));
}

// The cursor is the index of the page's first clip.
static json_t *clip_page(const EventFile *file, const ClipQuery *query, Error *err) {
    const char *cursor = query->page.cursor ? query->page.cursor : "0";
    TRY(catalogue_check_cursor(cursor, err));
    json_auto_t *items = json_array();
    char next[24] = "";
    for (size_t i = strtoull(cursor, nullptr, 10); i < event_file_label_count(file) && !*next;
         i++) {
        ClipLabel label = event_file_label(file, i);
        if (!passes(query->page.name, label.name) || !passes(query->class_name, label.class_name) ||
            !passes(query->split, label.split))
            continue;
        if (json_array_size(items) == (size_t)query->page.limit)
            snprintf(next, sizeof next, "%zu", i);
        else if (json_array_append_new(items, clip_document(file, &label)) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
    }
    return json_made(json_pack("{sO ss?}", "items", items, "next", *next ? next : nullptr), err);
}

json_t *library_list_clips(const Caller *caller, const char *id, const json_t *query, Error *err) {
    ClipQuery options = {};
    json_auto_t *parsed = fields_parse(&options, clip_list_fields, query, err);
    TRY(parsed);
    AUTO(free) char *path = events_path(caller, KIND_DATASET, id, err);
    TRY(path);
    AUTO(event_file_close) EventFile *file = event_file_open(path, err);
    if (!file)
        LEAVE_AFTER(blame_deletion(caller, KIND_DATASET, id, err));
    return clip_page(file, &options, err);
}
