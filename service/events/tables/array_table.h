// Turns typed columns into events, a slab of rows at a time.
#pragma once

#include "service/events/tables/arrays.h"

// A stretch of an array that is read front to back, `row_items` items for each event.
typedef struct {
    const Array *array;
    uint64_t first;
    size_t row_items;
} Strand;

typedef struct {
    const char *name;      // Null if it has none
    size_t strand, offset; // the offset is in bytes, within the strand's row
    NumberType type;
    TimeUnit unit;
} ArrayColumn;

typedef struct {
    char path[4096];
    uint64_t rows;
    Strand strands[MAX_COLUMNS];
    ArrayColumn columns[MAX_COLUMNS];
    size_t strand_count, width;
    TimeUnit unit;  // where the file states it apart from the columns
    Value t_offset; // in the unit of the times
} ArrayTable;

bool array_table_read(const ArrayTable *table, const Arrays *arrays, const Reading *reading,
                      Error *err);
