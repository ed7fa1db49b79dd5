// grids.h5, written from chunks that are already compressed. docs/files.md has the layout.
#pragma once

#include <stdint.h>

#include "common/memory.h"

enum { GRID_FORMAT_VERSION = 1 };

typedef enum { DTYPE_FLOAT32, DTYPE_UINT8 } Dtype;

static inline size_t dtype_bytes(Dtype dtype) {
    return dtype == DTYPE_UINT8 ? 1 : sizeof(float);
}

typedef struct {
    uint64_t grids, channels, height, width;
    Dtype dtype;
    const char *spec;         // JSON
    const char *model_sha256; // Null where no model was used
    const char *const *clip_names;
    size_t clip_count;
    const char *const *class_names;
    size_t class_count; // 0 where grids have no labels
} GridLayout;

typedef struct {
    int64_t t_start_us, t_end_us, events, clip, label;
} GridRow;

// The dataset that holds a member of the rows.
typedef struct {
    const char *name;
    size_t offset;
} GridColumn;

enum { GRID_COLUMNS = sizeof(GridRow) / sizeof(int64_t) };
extern const GridColumn grid_columns[GRID_COLUMNS];

typedef struct GridWriter GridWriter;

GridWriter *grid_writer_create(const char *path, const GridLayout *layout, Error *err);
// The next grid, as a zlib stream; `size` is 0 for an empty one. One thread at a time.
bool grid_writer_append(GridWriter *writer, const GridRow *row, const void *chunk, size_t size,
                        Error *err);
bool grid_writer_finish(GridWriter *writer, Error *err);
void grid_writer_free(GridWriter *writer);
DEFINE_AUTO(GridWriter, grid_writer_free)
