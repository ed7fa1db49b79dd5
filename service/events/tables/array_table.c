#include "service/events/tables/array_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/buffers.h"
#include "service/events/formats/records.h"

// A slab is also the sample that settles the columns. A batch stays in the first-level cache.
enum { SLAB_ROWS = BUFFER_SIZE(4096), BATCH_ROWS = 256 };

typedef struct {
    const ArrayTable *table;
    const ArrayAccess *access;
    void *cursors[MAX_COLUMNS];        // by strand
    const uint8_t *slabs[MAX_COLUMNS]; // by strand
    Columns columns;
    uint64_t rows_done;
    int64_t counted_us;  // the last 32-bit time, unwrapped, from its type's lowest value
    int64_t farthest_us; // the largest magnitude
    Value values[ROLE_COUNT][BATCH_ROWS];
    Event events[SLAB_ROWS];
} Pass;

static void pass_free(Pass *pass) {
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        if (pass->cursors[i])
            pass->access->close(pass->cursors[i]);
    free(pass);
}
DEFINE_AUTO(Pass, pass_free)

static bool next_slab(Pass *pass, size_t *rows, Error *err) {
    const ArrayTable *table = pass->table;
    *rows = MIN(table->rows - pass->rows_done, SLAB_ROWS);
    for (size_t i = 0; i < table->strand_count && *rows; i++) {
        size_t items = *rows * table->strands[i].row_items;
        TRY(pass->access->next(pass->cursors[i], &pass->slabs[i], &items, err));
        *rows = items / table->strands[i].row_items;
    }
    return true;
}

static bool load_column(Value *values, const Pass *pass, size_t index, size_t first_row,
                        size_t rows) {
    const ArrayColumn *column = &pass->table->columns[index];
    const Strand *strand = &pass->table->strands[column->strand];
    size_t stride = strand->row_items * strand->array->item_bytes;
    return numbers_load(values, pass->slabs[column->strand] + first_row * stride + column->offset,
                        stride, rows, column->type);
}

// The `columns` option goes by position, which a user cannot guess for separate arrays.
static void add_column_names(const ArrayTable *table, Error *err) {
    char names[200] = "";
    for (size_t i = 0; i < table->width; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 table->columns[i].name);
    error_add_context(err, "the columns are %s", names);
}

static bool settle_columns(Pass *pass, size_t rows, const Reading *reading, Error *err) {
    const ArrayTable *table = pass->table;
    AUTO(free) Value *values = allocate(rows * table->width, sizeof *values, err);
    TRY(values);
    Label labels[MAX_COLUMNS];
    bool named = table->columns->name;
    for (size_t i = 0; i < table->width; i++) {
        const ArrayColumn *column = &table->columns[i];
        const char *name = named ? column->name : "";
        labels[i] = column_label(name, strlen(name));
        labels[i].unit = column->unit ? column->unit : labels[i].unit;
        for (size_t row = 0; row < rows; row++)
            load_column(&values[row * table->width + i], pass, i, row, 1);
    }
    Sample sample = {values, rows, table->width, named ? labels : nullptr, table->unit};
    if (columns_settle(&pass->columns, &sample, reading, err))
        return true;
    if (named)
        add_column_names(table, err);
    return false;
}

static bool set_origin(const Pass *pass, Sink *sink, Error *err) {
    int64_t origin_us;
    if (!value_to_us(&origin_us, pass->table->t_offset, pass->columns.unit) ||
        fabs((double)origin_us) > MAX_TIME_US)
        FAIL(err, ERR_UNREADABLE, "t_offset is out of range; check time_unit");
    if (origin_us && pass->columns.unit != TIME_UNIT_US)
        sink_warn(sink, "took t_offset to have the same unit as the times");
    sink_set_origin(sink, origin_us);
    return true;
}

static bool convert_unusual(Pass *pass, Event *event, size_t index, Error *err) {
    Value row[ROLE_COUNT];
    for (Role role = 0; role < ROLE_COUNT; role++) {
        row[role] = pass->values[role][index];
        if (row[role].kind == VALUE_MISSING)
            FAIL(err, ERR_UNREADABLE, "%c is NaN, infinite or too large", "xytp"[role]);
    }
    return columns_event(&pass->columns, event, row, err);
}

// Converts the batch from `index` on, and returns where the first unusual row is.
static size_t convert_usual(const Pass *pass, Event *events, size_t index, size_t rows) {
    const Columns columns = pass->columns;
    for (; index < rows; index++) {
        Value row[ROLE_COUNT] = {pass->values[0][index], pass->values[1][index],
                                 pass->values[2][index], pass->values[3][index]};
        if (!columns_usual_event(&columns, &events[index], row))
            break;
    }
    return index;
}

static bool convert_batch(Pass *pass, size_t first_row, size_t rows, Error *err) {
    Event *events = pass->events + first_row;
    bool complete = true;
    for (Role role = 0; role < ROLE_COUNT; role++)
        complete &= load_column(pass->values[role], pass, pass->columns.of[role], first_row, rows);
    for (size_t i = 0; i < rows; i++) {
        if (complete)
            i = convert_usual(pass, events, i, rows);
        if (i < rows && !convert_unusual(pass, &events[i], i, err))
            FAIL_CONTEXT(err, "event %" PRIu64, pass->rows_done + first_row + i + 1);
    }
    return true;
}

static NumberType time_type(const Pass *pass) {
    return pass->table->columns[pass->columns.of[ROLE_T]].type;
}

// In a file that is to be sorted, a fall says nothing.
static bool times_can_wrap(const Pass *pass, const ImportOptions *options) {
    return time_type(pass).kind != NUMBER_FLOAT && time_type(pass).bytes == 4 &&
           pass->columns.unit == TIME_UNIT_US && options->time_order != TIME_ORDER_SORT;
}

static void unwrap_times(Pass *pass, size_t rows) {
    // A signed counter wraps at its own top, not where it passes zero.
    const int64_t lowest_us = time_type(pass).kind == NUMBER_SIGNED ? INT32_MIN : 0;
    int64_t counted_us = pass->counted_us;
    for (Event *event = pass->events; event < pass->events + rows; event++) {
        counted_us = counter_unwrap32(counted_us, (uint32_t)(event->t_us - lowest_us));
        event->t_us = counted_us + lowest_us;
    }
    pass->counted_us = counted_us;
}

static bool convert_slab(Pass *pass, size_t rows, const Reading *reading, Error *err) {
    for (size_t row = 0; row < rows; row += BATCH_ROWS)
        TRY(convert_batch(pass, row, MIN(rows - row, BATCH_ROWS), err));
    if (time_type(pass).kind == NUMBER_FLOAT)
        for (size_t row = 0; row < rows; row++) {
            int64_t t_us = pass->events[row].t_us;
            pass->farthest_us = MAX(pass->farthest_us, t_us < 0 ? ~t_us : t_us);
        }
    if (times_can_wrap(pass, reading->options))
        unwrap_times(pass, rows);
    pass->rows_done += rows;
    return sink_write(reading->sink, pass->events, rows, err);
}

static void report(const Pass *pass, Sink *sink) {
    static const double UNIT_US[] = {
        [TIME_UNIT_S] = 1e6, [TIME_UNIT_MS] = 1e3, [TIME_UNIT_US] = 1, [TIME_UNIT_NS] = 1e-3};
    columns_finish(&pass->columns, sink);
    double unit_us = UNIT_US[pass->columns.unit];
    double step_us = unit_us * number_spacing(time_type(pass), (double)pass->farthest_us / unit_us);
    if (step_us > 1)
        sink_warn(sink,
                  "the times are stored as float%d, whose steps here are up to %.3g us; what was "
                  "finer was lost when the file was written",
                  8 * time_type(pass).bytes, step_us);
    if (pass->counted_us >> 32)
        sink_warn(sink, "the 32-bit times wrap %" PRId64 " times; each wrap added 2^32 us",
                  pass->counted_us >> 32);
    if (pass->rows_done < pass->table->rows)
        sink_warn(sink, "the file is truncated: it has %" PRIu64 " of its %" PRIu64 " events",
                  pass->rows_done, pass->table->rows);
}

bool array_table_read(const ArrayTable *table, const Arrays *arrays, const Reading *reading,
                      Error *err) {
    if (table->rows == 0)
        FAIL(err, ERR_NO_EVENTS, "the array is empty, so it holds no events");
    AUTO(pass_free) Pass *pass = NEW(Pass, err);
    TRY(pass);
    pass->table = table;
    pass->access = arrays->access;
    for (size_t i = 0; i < table->strand_count; i++)
        TRY(pass->cursors[i] = pass->access->open(arrays->file, table->strands[i].array,
                                                  table->strands[i].first, err));
    size_t rows;
    TRY(next_slab(pass, &rows, err));
    if (rows == 0)
        FAIL(err, ERR_NO_EVENTS, "the file is truncated, and holds no events that are whole");
    TRY(settle_columns(pass, rows, reading, err) && set_origin(pass, reading->sink, err));
    while (rows == SLAB_ROWS)
        TRY(convert_slab(pass, rows, reading, err) && next_slab(pass, &rows, err));
    TRY(rows == 0 || convert_slab(pass, rows, reading, err));
    report(pass, reading->sink);
    return true;
}
