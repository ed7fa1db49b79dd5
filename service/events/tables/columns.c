#include "service/events/tables/columns.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "service/events/tables/column_order.h"

static const char *const ROLE_NAMES[] = {"x", "y", "time", "polarity"};

static size_t count_role(const Role *roles, size_t width, Role role) {
    size_t count = 0;
    for (size_t column = 0; column < width; column++)
        count += roles[column] == role;
    return count;
}

static bool has_numbers(const Sample *sample, size_t column) {
    for (size_t row = 0; row < sample->rows; row++)
        if (sample->values[row * sample->width + column].kind != VALUE_MISSING)
            return true;
    return false;
}

static bool counts_rows(const Sample *sample, size_t column) {
    const Value *values = sample->values + column;
    for (size_t row = 0; row < sample->rows; row++) {
        Value value = values[row * sample->width];
        if (value.billionths || (uint64_t)value.whole - (uint64_t)values->whole != row)
            return false;
    }
    return sample->rows > 1 || values->whole == 0;
}

// The option has one letter a column, or names with commas between them.
static bool roles_from_option(Role *roles, TimeUnit *unit, const char *option, const Sample *sample,
                              Error *err) {
    bool by_name = strpbrk(option, ", ;");
    size_t count = 0;
    for (const char *at = option; *at; count++) {
        size_t length = by_name ? strcspn(at, ", ;") : 1;
        Label label = column_label(at, length);
        if (count < sample->width)
            roles[count] = label.role;
        if (label.role == ROLE_T)
            *unit = label.unit;
        at += length;
        at += *at && strchr(",;", *at);
        at += strspn(at, " ");
    }
    bool complete = count <= sample->width;
    for (size_t column = count; column < sample->width; column++)
        complete &= !has_numbers(sample, column);
    for (Role role = 0; role < ROLE_COUNT; role++)
        complete &= count_role(roles, sample->width, role) == 1;
    if (!complete)
        FAIL(err, ERR_INVALID,
             "columns=%.80s does not fit: it must list all %zu columns, with each of x, y, t and p "
             "once and _ for any other",
             option, sample->width);
    return true;
}

// Whether a column of seconds has its fraction in the next, as in ROS's "secs,nsecs": that one
// then runs forward while the seconds stand still.
static bool has_fraction_apart(const Sample *sample, size_t column) {
    Label own = sample->labels[column], next = sample->labels[column + 1];
    TRY(own.unit == TIME_UNIT_S || (own.role == ROLE_T && !own.unit));
    TRY(next.unit == TIME_UNIT_US || next.unit == TIME_UNIT_NS);
    size_t rises = 0, falls = 0;
    for (size_t row = 1; row < sample->rows; row++) {
        const Value *now = sample->values + row * sample->width + column;
        const Value *before = now - sample->width;
        TRY(!now->billionths && now[1].whole < BILLION);
        rises += now->whole == before->whole && now[1].whole > before[1].whole;
        falls += now->whole == before->whole && now[1].whole < before[1].whole;
    }
    return rises > 8 * falls;
}

static bool roles_from_labels(Role *roles, const Sample *sample, Error *err) {
    for (size_t column = 0; column + 1 < sample->width; column++)
        if (has_fraction_apart(sample, column))
            FAIL(err, ERR_AMBIGUOUS,
                 "columns %zu and %zu seem to be the seconds and their fraction; add them into one "
                 "column, or choose with the columns option if one holds the whole time",
                 column + 1, column + 2);
    for (size_t column = 0; column < sample->width; column++)
        roles[column] = sample->labels[column].role;
    for (Role role = 0; role < ROLE_COUNT; role++)
        if (count_role(roles, sample->width, role) > 1)
            FAIL(err, ERR_AMBIGUOUS,
                 "more than one column is named as %s; choose with the columns option, with _ for "
                 "a column to skip, such as columns=t,_,x,y,p",
                 ROLE_NAMES[role]);
    return true;
}

// Finds the roles that no name gave.
static bool roles_from_values(Role *roles, const Sample *sample, Sink *sink, Error *err) {
    size_t lacking = 0, unnamed[MAX_COLUMNS], count = 0;
    const char *example = nullptr;
    for (Role role = 0; role < ROLE_COUNT; role++)
        if (count_role(roles, sample->width, role) == 0) {
            lacking++;
            example = ROLE_NAMES[role];
        }
    if (lacking == 0)
        return true;
    for (size_t column = 0; column < sample->width; column++)
        if (roles[column] == ROLE_NONE && has_numbers(sample, column))
            unnamed[count++] = column;
    // Beside named columns, a row number is never taken for the one that is lacking.
    size_t index = (count > lacking || (count > 0 && lacking == 1)) && unnamed[0] == 0 &&
                   sample->width > ROLE_COUNT && counts_rows(sample, 0);
    count -= index;
    if (count < lacking && lacking < ROLE_COUNT)
        FAIL(err, ERR_UNREADABLE, "there is no %s column; events need x, y, time and polarity",
             example);
    if (count < lacking)
        FAIL(err, ERR_UNREADABLE,
             "there are only %zu columns of numbers; events need x, y, time and polarity", count);
    if (count > lacking)
        FAIL(err, ERR_AMBIGUOUS,
             "it is not clear which of the %zu columns are x, y, time and polarity; name them with "
             "the columns option, with _ for a column to skip, such as columns=_,t,x,y,p",
             sample->width);
    TRY(column_order_infer(roles, unnamed + index, count, sample, err));
    sink_warn(sink, "took the columns as %s from their values (set \"columns\" to change that)",
              column_order_name(roles, sample->width).text);
    return true;
}

static TimeUnit assume_unit(const Columns *columns, const Sample *sample) {
    // "2.0" beside integer coordinates is seconds too: no recording ends within 100 microseconds.
    bool small_reals = true;
    for (size_t row = 0; row < sample->rows; row++) {
        const Value *values = sample->values + row * sample->width;
        Value time = values[columns->of[ROLE_T]];
        if (time.billionths)
            return TIME_UNIT_S;
        small_reals &= time.kind == VALUE_REAL && time.whole < 100 &&
                       values[columns->of[ROLE_X]].kind == VALUE_INTEGER;
    }
    return small_reals ? TIME_UNIT_S : TIME_UNIT_US;
}

bool columns_settle(Columns *columns, const Sample *sample, const Reading *reading, Error *err) {
    *columns = (Columns){.off = 1};
    Role roles[MAX_COLUMNS];
    for (size_t column = 0; column < MAX_COLUMNS; column++)
        roles[column] = ROLE_NONE;
    if (reading->options->columns)
        TRY(roles_from_option(roles, &columns->unit, reading->options->columns, sample, err));
    else if (sample->labels)
        TRY(roles_from_labels(roles, sample, err));
    TRY(roles_from_values(roles, sample, reading->sink, err));
    for (size_t column = 0; column < sample->width; column++)
        if (roles[column] != ROLE_NONE)
            columns->of[roles[column]] = column;

    if (reading->options->time_unit)
        columns->unit = reading->options->time_unit;
    if (!columns->unit && sample->labels)
        columns->unit = sample->labels[columns->of[ROLE_T]].unit;
    if (!columns->unit)
        columns->unit = sample->unit;
    if (columns->unit == TIME_UNIT_OTHER)
        FAIL(err, ERR_AMBIGUOUS,
             "the file states a time unit, but not plainly as s, ms, us or ns; set time_unit to "
             "the right one, or convert the times if it is none of them");
    columns->unit_assumed = !columns->unit;
    if (columns->unit_assumed)
        columns->unit = assume_unit(columns, sample);
    return true;
}

typedef struct {
    char text[40];
} ValueText;

static ValueText value_text(Value value) {
    ValueText shown;
    if (value.billionths)
        snprintf(shown.text, sizeof shown.text, "%.15g",
                 (double)value.whole + (double)value.billionths / BILLION);
    else
        snprintf(shown.text, sizeof shown.text, "%" PRId64, value.whole);
    return shown;
}

static bool check_polarity(Columns *columns, Value polarity, Error *err) {
    if (polarity.billionths || polarity.whole < -1 || polarity.whole > 1)
        FAIL(err, ERR_UNREADABLE,
             "the polarity is %s, but must be 0 or 1, -1 or +1, or a boolean; if column %zu is not "
             "the polarity, set the columns option",
             value_text(polarity).text, columns->of[ROLE_P] + 1);
    if (polarity.whole == 1)
        return true;
    if (columns->off != 1 && columns->off != polarity.whole)
        FAIL(err, ERR_UNREADABLE,
             "the polarity is %" PRId64 " after an earlier %" PRId64
             "; use either 0 and 1, or -1 and +1",
             polarity.whole, columns->off);
    columns->off = polarity.whole;
    return true;
}

static bool check_time(Columns *columns, Value time, Error *err) {
    if (columns->unit_assumed && !columns->time_began && time.billionths)
        columns->unit = TIME_UNIT_S;
    columns->time_began |= time.whole || time.billionths;
    if (columns_time_fits_unit(columns, time))
        return true;
    if (columns->unit == TIME_UNIT_US && time.billionths)
        FAIL(err, ERR_AMBIGUOUS,
             "the time %s has a fraction, but the thousands before it were whole; set time_unit "
             "to s, ms, us or ns",
             value_text(time).text);
    FAIL(err, ERR_AMBIGUOUS, "the time %s is too large for %s; set time_unit, probably to %s",
         value_text(time).text, columns->unit == TIME_UNIT_S ? "seconds" : "microseconds",
         time.whole >= MAX_ASSUMED_US          ? "ns"
         : time.whole >= MAX_ASSUMED_US / 1000 ? "us"
                                               : "ms");
}

bool columns_event(Columns *columns, Event *event, const Value row[ROLE_COUNT], Error *err) {
    for (Role role = ROLE_X; role <= ROLE_Y; role++)
        if (row[role].billionths)
            FAIL(err, ERR_UNREADABLE,
                 "%s is %s, but must be a whole pixel; if column %zu is not %s, set the columns "
                 "option",
                 ROLE_NAMES[role], value_text(row[role]).text, columns->of[role] + 1,
                 ROLE_NAMES[role]);
    TRY(check_polarity(columns, row[ROLE_P], err));
    TRY(check_time(columns, row[ROLE_T], err));
    *event = (Event){.x = value_to_coordinate(row[ROLE_X]),
                     .y = value_to_coordinate(row[ROLE_Y]),
                     .on = row[ROLE_P].whole == 1};
    if (!value_to_us(&event->t_us, row[ROLE_T], columns->unit))
        FAIL(err, ERR_UNREADABLE, "the time %s is out of range; check time_unit",
             value_text(row[ROLE_T]).text);
    return true;
}

void columns_finish(const Columns *columns, Sink *sink) {
    if (columns->unit_assumed)
        sink_warn(
            sink,
            "the file states no time unit; took times as %s (set \"time_unit\" to change that)",
            columns->unit == TIME_UNIT_S ? "seconds" : "microseconds");
}
