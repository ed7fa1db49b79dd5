// Turns the rows of a table into events, whatever format holds the table: which column is x, y, t
// and p, what unit the times have, and what the polarities mean.
#pragma once

#include <stdckdint.h>

#include "service/events/reader.h"

typedef enum { ROLE_X, ROLE_Y, ROLE_T, ROLE_P, ROLE_COUNT, ROLE_NONE = ROLE_COUNT } Role;

enum { MAX_COLUMNS = 64, BILLION = 1000000000 };

typedef enum { VALUE_MISSING, VALUE_INTEGER, VALUE_REAL } ValueKind;

// A cell, as whole + billionths / 1e9. A double cannot hold an epoch time to the microsecond.
typedef struct {
    int64_t whole;       // rounded down
    uint32_t billionths; // below BILLION
    ValueKind kind;      // how it is stored: 12.0 is real
} Value;

// What a column's name says.
typedef struct {
    Role role;
    TimeUnit unit;
} Label;

// The first rows of a table, from which its columns are told.
typedef struct {
    const Value *values; // [rows, width]
    size_t rows, width;  // at least one row, and at most MAX_COLUMNS wide
    const Label *labels; // [width], or null where the columns have no names
    TimeUnit unit;       // where the file states it apart from the names
} Sample;

typedef struct {
    size_t of[ROLE_COUNT]; // the column that has each role
    TimeUnit unit;
    bool unit_assumed;
    bool time_began; // a time other than 0 was read, so the unit can no longer change
    int64_t off;     // 0 or -1, whichever the table uses for OFF; 1 until it is known
} Columns;

// Reads names such as "X", "ys", "Timestamp [us]", "t_ns" and "pol", and units alone.
Label column_label(const char *name, size_t length);

// Takes the roles and the unit from the options, else from the names, else from the values.
bool columns_settle(Columns *columns, const Sample *sample, const Reading *reading, Error *err);
// Converts one row, given by role. The caller adds the line or the event's number to an error.
bool columns_event(Columns *columns, Event *event, const Value row[ROLE_COUNT], Error *err);
// After the last row: tells the user which unit was assumed.
void columns_finish(const Columns *columns, Sink *sink);

// Below these, times are believable with no unit stated: both are about the year 5000.
static constexpr int64_t MAX_ASSUMED_S = 100'000'000'000;
static constexpr int64_t MAX_ASSUMED_US = 100'000'000'000'000'000;

// Rounds to the nearest microsecond, and halves up. False if the result does not fit.
static inline bool value_to_us(int64_t *t_us, Value time, TimeUnit unit) {
    switch (unit) {
    case TIME_UNIT_S:
        return !ckd_mul(t_us, time.whole, 1000000) &&
               !ckd_add(t_us, *t_us, (time.billionths + 500) / 1000);
    case TIME_UNIT_MS:
        return !ckd_mul(t_us, time.whole, 1000) &&
               !ckd_add(t_us, *t_us, (time.billionths + 500000) / 1000000);
    case TIME_UNIT_NS:
        *t_us = time.whole / 1000 + (time.whole % 1000 >= 500) - (time.whole % 1000 < -500);
        return true;
    default:
        return !ckd_add(t_us, time.whole, time.billionths >= BILLION / 2);
    }
}

static inline bool columns_time_fits_unit(const Columns *columns, Value time) {
    if (!columns->unit_assumed)
        return true;
    if (columns->unit == TIME_UNIT_S)
        return time.whole < MAX_ASSUMED_S;
    return time.whole < MAX_ASSUMED_US && time.billionths == 0;
}

static inline uint16_t value_to_coordinate(Value value) {
    return (uint16_t)MIN((uint64_t)value.whole, UINT16_MAX);
}

// For inner loops: converts a row that is in order and tells nothing new about the table. Any
// other row gives false, and goes to columns_event().
static inline bool columns_usual_event(const Columns *columns, Event *event,
                                       const Value row[ROLE_COUNT]) {
    int64_t polarity = row[ROLE_P].whole;
    event->x = value_to_coordinate(row[ROLE_X]);
    event->y = value_to_coordinate(row[ROLE_Y]);
    event->on = polarity == 1;
    // Polarity is a coin toss, which must not become a branch.
    uint64_t odd = (uint64_t)(polarity != 1) & (uint64_t)(polarity != columns->off);
    odd |= row[ROLE_X].billionths | row[ROLE_Y].billionths | row[ROLE_P].billionths;
    return !odd && columns->time_began && columns_time_fits_unit(columns, row[ROLE_T]) &&
           value_to_us(&event->t_us, row[ROLE_T], columns->unit);
}
