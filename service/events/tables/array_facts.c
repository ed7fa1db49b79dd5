#include "service/events/tables/array_facts.h"

#include <stdio.h>
#include <strings.h>

enum { ABSENT = -1 };

// A pair is listed only under a name whose users agree on its order.
static const struct {
    const char *name;
    size_t count;
    int width_at, height_at;
} SIZES[] = {
    {"width", 1, 0, ABSENT},         {"height", 1, ABSENT, 0},       {"sensor_width", 1, 0, ABSENT},
    {"sensor_height", 1, ABSENT, 0}, {"sensor_resolution", 2, 1, 0}, // event_utils
    {"calib/resolution", 2, 0, 1},                                   // M3ED
    {"sensor_size", 3, 0, 1},                                        // Tonic
    {"geometry", 2, 0, 1},                                           // Prophesee
};
static const char *const UNIT_NAMES[] = {"time_unit", "unit", "units"};

static bool read_small_array(Fact *fact, const Arrays *arrays, const Array *array, Error *err) {
    size_t count = array_items(array);
    if (array->members.count != 1 || count == 0 || count > COUNT_OF(fact->numbers))
        return true;
    void *cursor = arrays->access->open(arrays->file, array, 0, err);
    TRY(cursor);
    const uint8_t *items;
    const Member *member = array->members.items;
    bool read = arrays->access->next(cursor, &items, &count, err);
    if (read &&
        numbers_load(fact->numbers, items + member->offset, array->item_bytes, count, member->type))
        fact->count = count;
    arrays->access->close(cursor);
    return read;
}

// Reads text such as "640" and "1280x720".
static void numbers_from_text(Fact *fact) {
    char *at = fact->text;
    while (fact->count < COUNT_OF(fact->numbers) && *at >= '0' && *at <= '9') {
        fact->numbers[fact->count++] = (Value){strtoll(at, &at, 10), 0, VALUE_INTEGER};
        at += strspn(at, "x, ");
    }
    if (*at)
        fact->count = 0;
}

static Fact read_attribute(const Arrays *arrays, const char *place, const char *name) {
    Fact fact = {};
    if (arrays->access->attribute)
        arrays->access->attribute(arrays->file, &fact, *place ? place : "/", name);
    numbers_from_text(&fact);
    return fact;
}

// `place` is empty for the root.
static bool is_at(const Array *array, const char *place, const char *name) {
    size_t length = strlen(place);
    return strncmp(array->path, place, length) == 0 && array->path[length] == '/' &&
           strcasecmp(array->path + length + 1, name) == 0;
}

static bool find_fact(Fact *fact, const Arrays *arrays, const char *place, const char *name,
                      Error *err) {
    *fact = read_attribute(arrays, place, name);
    for (size_t i = 0; i < arrays->list.count && !fact->count; i++) {
        const Array *array = &arrays->list.items[i];
        if (!is_at(array, place, name))
            continue;
        if (array->obstacle)
            FAIL(err, ERR_UNREADABLE, "%s", array->obstacle);
        if (!read_small_array(fact, arrays, array, err))
            FAIL_CONTEXT(err, "%.200s", array->path);
    }
    return true;
}

static TimeUnit stated_unit(const Arrays *arrays, const char *place, size_t names) {
    TimeUnit unit = TIME_UNIT_AUTO;
    for (size_t i = 0; i < names && !unit; i++) {
        Fact fact = read_attribute(arrays, place, UNIT_NAMES[i]);
        unit = column_label(fact.text, strlen(fact.text)).unit;
    }
    return unit;
}

static int64_t side_at(const Fact *fact, int index) {
    return index == ABSENT ? 0 : fact->numbers[index].whole;
}

static bool gather_at(ArrayTable *table, const char *place, const Arrays *arrays, Sink *sink,
                      Error *err) {
    Fact fact;
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        TRY(find_fact(&fact, arrays, place, SIZES[i].name, err));
        if (fact.count == SIZES[i].count)
            sink_set_size(sink, side_at(&fact, SIZES[i].width_at),
                          side_at(&fact, SIZES[i].height_at));
    }
    TRY(find_fact(&fact, arrays, place, "t_offset", err));
    if (fact.count == 1 && table->t_offset.kind == VALUE_MISSING)
        table->t_offset = fact.numbers[0];
    if (!table->unit)
        table->unit = stated_unit(arrays, place, 1); // a bare "unit" could be anything's
    for (size_t i = 0; i < arrays->list.count && !table->unit; i++)
        if (is_at(&arrays->list.items[i], place, UNIT_NAMES[0])) // arrays of text are not read
            table->unit = TIME_UNIT_OTHER;
    return true;
}

bool array_facts_gather(ArrayTable *table, const Arrays *arrays, Sink *sink, Error *err) {
    for (size_t i = 0; i < table->strand_count && !table->unit; i++) {
        const Array *array = table->strands[i].array;
        if (column_label(array_name(array), strlen(array_name(array))).role == ROLE_T)
            table->unit = stated_unit(arrays, array->path, COUNT_OF(UNIT_NAMES));
    }
    char place[sizeof table->path];
    snprintf(place, sizeof place, "%s", table->path[1] ? table->path : "");
    for (;;) {
        TRY(gather_at(table, place, arrays, sink, err));
        char *slash = strrchr(place, '/');
        if (!slash)
            return true;
        *slash = '\0';
    }
}
