// Reads single grids and rows of a grids.h5, at a cost that does not depend on how many it holds.
// A file that is foreign or damaged is ERR_UNREADABLE. One thread at a time.
#pragma once

#include <jansson.h>

#include "storage/grid_file.h"
#include "storage/sparse_deflate.h"

typedef struct {
    uint64_t grids, channels, height, width;
    Dtype dtype;
} GridShape;

static inline uint64_t grid_bytes(const GridShape *shape) {
    return shape->channels * shape->height * shape->width * dtype_bytes(shape->dtype);
}

// The value of a word that a visit is given.
static inline float grid_value(uint32_t word, Dtype dtype) {
    union {
        uint32_t word;
        float value;
    } bits = {word};
    return dtype == DTYPE_UINT8 ? (float)word : bits.value;
}

typedef struct GridReader GridReader;

GridReader *grid_reader_open(const char *path, Error *err);
void grid_reader_close(GridReader *reader);
DEFINE_AUTO(GridReader, grid_reader_close)

const GridShape *grid_reader_shape(const GridReader *reader);
// The job's spec as JSON text, released with free().
char *grid_reader_spec(const GridReader *reader, Error *err);

// The bytes that grid `n` takes in the file, which a visit holds in memory.
uint64_t grid_reader_stored_bytes(const GridReader *reader, uint64_t n);
// Visits the elements of grid `n` that are not zero. Their indices count through [C, H, W].
bool grid_reader_visit(const GridReader *reader, uint64_t n, SparseVisit *visit, void *context,
                       Error *err);

// Part of a column, such as "t_start_us". Without labels, "label" reads as -1.
bool grid_reader_column(const GridReader *reader, int64_t *values, const char *name, uint64_t first,
                        size_t count, Error *err);
// Appends `count` grids to a file of the same grid shape, as they are stored. `clips_before` is
// added to each one's clip.
bool grid_reader_copy(const GridReader *reader, GridWriter *writer, uint64_t first, size_t count,
                      int64_t clips_before, Error *err);
// `list` is "clip_names" or "class_names". One that is absent has no names.
uint64_t grid_reader_name_count(const GridReader *reader, const char *list);
// An array of `count` strings.
json_t *grid_reader_names(const GridReader *reader, const char *list, uint64_t first, size_t count,
                          Error *err);
