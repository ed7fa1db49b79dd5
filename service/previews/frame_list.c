// A page of a file's windows, which may start at a time.
#include <inttypes.h>

#include "common/json.h"
#include "common/limits.h"
#include "service/previews/frames.h"

const Field frame_page_fields[] = {
    {FIELD(FramePage, limit, FIELD_INTEGER), .fallback = "1000", .min = 1, .max = 10000,
     .help = "the most frames on a page"},
    {FIELD(FramePage, cursor, FIELD_INTEGER), .min = 0, .max = MAX_GRIDS,
     .help = "the first frame of the page"},
    {FIELD(FramePage, clip, FIELD_INTEGER), .min = 0, .max = INT32_MAX,
     .help = "start at this clip"},
    {FIELD(FramePage, t_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US,
     .help = "start at the clip's last frame that starts at or before this time"},
    {},
};

typedef struct {
    uint64_t first, end;
} Span;

// The first frame of the span whose value is above `value`, or its end. The column must not fall.
static bool find_above(uint64_t *n, const GridReader *reader, const char *column, Span span,
                       int64_t value, Error *err) {
    while (span.first < span.end) {
        uint64_t middle = (span.first + span.end) / 2;
        int64_t found;
        TRY(grid_reader_column(reader, &found, column, middle, 1, err));
        span = found > value ? (Span){span.first, middle} : (Span){middle + 1, span.end};
    }
    *n = span.first;
    return true;
}

// For windows in any order. Leaves `n` as it is if none starts by then.
static bool scan_for_time(uint64_t *n, const GridReader *reader, Span span, int64_t t_us,
                          Error *err) {
    int64_t starts_us[4096], latest_us = INT64_MIN;
    for (uint64_t first = span.first; first < span.end; first += COUNT_OF(starts_us)) {
        size_t count = MIN(span.end - first, COUNT_OF(starts_us));
        TRY(grid_reader_column(reader, starts_us, "t_start_us", first, count, err));
        for (size_t i = 0; i < count; i++)
            if (starts_us[i] <= t_us && starts_us[i] >= latest_us) {
                latest_us = starts_us[i];
                *n = first + i;
            }
    }
    return true;
}

// A cursor wins, so that a client may add it to the query that gave the page before.
static bool find_start(uint64_t *n, const GridReader *reader, const Survey *survey,
                       const FramePage *page, Error *err) {
    const Span all = {0, grid_reader_shape(reader)->grids};
    *n = page->cursor == FIELD_UNSET ? 0 : MIN((uint64_t)page->cursor, all.end);
    if (page->cursor != FIELD_UNSET || (page->clip == FIELD_UNSET && page->t_us == FIELD_UNSET))
        return true;
    const int64_t clip = MAX(page->clip, 0);
    Span span;
    TRY(find_above(&span.first, reader, "clip", all, clip - 1, err) &&
        find_above(&span.end, reader, "clip", all, clip, err));
    if (span.first == span.end)
        FAIL(err, ERR_INVALID, "\"clip\" %" PRId64 " has no frames", clip);
    *n = span.first;
    if (page->t_us == FIELD_UNSET)
        return true;
    if (survey->listed_ends)
        return scan_for_time(n, reader, span, page->t_us, err);
    TRY(find_above(n, reader, "t_start_us", span, page->t_us, err));
    *n -= *n > span.first;
    return true;
}

static json_t *read_clip_name(const GridReader *reader, uint64_t clip, Error *err) {
    json_auto_t *names = grid_reader_names(reader, "clip_names", clip, 1, err);
    return json_incref(json_array_get(names, 0));
}

static json_t *list_items(const GridReader *reader, Span span, Error *err) {
    enum { T_START, T_END, EVENTS, CLIP, LABEL, COLUMNS };
    static const char *const names[COLUMNS] = {"t_start_us", "t_end_us", "events", "clip", "label"};
    const size_t count = span.end - span.first;
    AUTO(free) int64_t *table = allocate(COLUMNS * count + 1, sizeof *table, err);
    TRY(table);
    for (size_t column = 0; column < COLUMNS; column++)
        TRY(grid_reader_column(reader, table + column * count, names[column], span.first, count,
                               err));
    const int64_t *clips = table + CLIP * count, *labels = table + LABEL * count;
    json_auto_t *items = json_array();
    json_auto_t *clip_name = nullptr;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || clips[i] != clips[i - 1]) {
            json_decref(clip_name);
            TRY(clip_name = read_clip_name(reader, (uint64_t)clips[i], err));
        }
        const uint64_t n = span.first + i;
        json_t *item = json_pack("{sI sI sI sI sI sO so}", "n", (json_int_t)n, names[T_START],
                                 (json_int_t)table[T_START * count + i], names[T_END],
                                 (json_int_t)table[T_END * count + i], names[EVENTS],
                                 (json_int_t)table[EVENTS * count + i], names[CLIP],
                                 (json_int_t)clips[i], "clip_name", clip_name, names[LABEL],
                                 labels[i] < 0 ? json_null() : json_integer(labels[i]));
        TRY(json_made(json_array_append_new(items, item) == 0 ? items : nullptr, err));
    }
    return TAKE(items);
}

static json_t *list_classes(const GridReader *reader, Error *err) {
    size_t count = grid_reader_name_count(reader, "class_names");
    return grid_reader_names(reader, "class_names", 0, count, err);
}

static json_t *list_ranges(const Survey *survey) {
    json_t *ranges = json_array();
    for (size_t channel = 0; channel < survey->channels; channel++) {
        ColourRange range = survey_range(survey, channel);
        json_array_append_new(ranges, json_pack("[ff]", range.min, range.max));
    }
    return ranges;
}

json_t *frames_describe(const GridReader *reader, const Survey *survey, const FramePage *page,
                        Error *err) {
    const GridShape *shape = grid_reader_shape(reader);
    Span span;
    TRY(find_start(&span.first, reader, survey, page, err));
    span.end = MIN(span.first + (uint64_t)page->limit, shape->grids);
    json_auto_t *items = list_items(reader, span, err);
    json_auto_t *classes = items ? list_classes(reader, err) : nullptr;
    TRY(classes);
    return json_made(
        json_pack(
            "{sI sI sI sI ss ss sb so ss sO sO so}", "count", (json_int_t)shape->grids, "channels",
            (json_int_t)shape->channels, "height", (json_int_t)shape->height, "width",
            (json_int_t)shape->width, "dtype", shape->dtype == DTYPE_UINT8 ? "uint8" : "float32",
            "representation", survey->representation, "signed", survey->is_signed, "ranges",
            list_ranges(survey), "colormap", colormap_names[colormap_default(survey->is_signed)],
            "class_names", classes, "items", items, "next",
            span.end < shape->grids ? json_sprintf("%" PRIu64, span.end) : json_null()),
        err);
}
