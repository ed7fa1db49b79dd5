#include "storage/grid_file.h"

#include <fcntl.h>
#include <stddef.h>

#include "common/text.h"
#include "storage/files.h"
#include "storage/h5.h"

enum {
    BUFFERED_ROWS = 4096,
    FLUSH_BYTES = 4 << 20,
};

const GridColumn grid_columns[GRID_COLUMNS] = {
    {"t_start_us", offsetof(GridRow, t_start_us)}, {"t_end_us", offsetof(GridRow, t_end_us)},
    {"events", offsetof(GridRow, events)},         {"clip", offsetof(GridRow, clip)},
    {"label", offsetof(GridRow, label)}, // last, since not every file has it
};

struct GridWriter {
    char *path;
    hid_t file, grids, columns[GRID_COLUMNS];
    int fd; // of the same file
    size_t column_count;
    hsize_t count, buffered;
    size_t unflushed_bytes;
    int64_t rows[GRID_COLUMNS][BUFFERED_ROWS];
};

static bool create_datasets(GridWriter *writer, const GridLayout *layout, Error *err) {
    H5Shape shape = {4, {layout->grids, layout->channels, layout->height, layout->width}};
    AUTO(h5) hid_t chunked = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(chunked, 4, (hsize_t[]){1, layout->channels, layout->height, layout->width});
    H5Pset_deflate(chunked, 1);
    TRY(h5_create_dataset(&writer->grids, writer->file, "grids",
                          layout->dtype == DTYPE_UINT8 ? H5T_STD_U8LE : H5T_IEEE_F32LE, &shape,
                          chunked, err));
    shape.rank = 1;
    writer->column_count = GRID_COLUMNS - (layout->class_count == 0);
    if (layout->class_count > 0)
        TRY(h5_write_texts(writer->file, "class_names", layout->class_names, layout->class_count,
                           err));
    for (size_t i = 0; i < writer->column_count; i++)
        TRY(h5_create_dataset(&writer->columns[i], writer->file, grid_columns[i].name,
                              H5T_STD_I64LE, &shape, H5P_DEFAULT, err));
    return h5_write_texts(writer->file, "clip_names", layout->clip_names, layout->clip_count, err);
}

GridWriter *grid_writer_create(const char *path, const GridLayout *layout, Error *err) {
    AUTO(grid_writer_free) GridWriter *writer = NEW(GridWriter, err);
    TRY(writer);
    writer->fd = -1;
    TRY(writer->path = text_format(err, "%s", path));
    TRY(h5_create(&writer->file, path, err));
    writer->fd = open(path, O_RDONLY | O_CLOEXEC);
    TRY(h5_write_integer_attribute(writer->file, "format_version", GRID_FORMAT_VERSION, err));
    TRY(h5_write_text_attribute(writer->file, "spec", layout->spec, err));
    if (layout->model_sha256)
        TRY(h5_write_text_attribute(writer->file, "model_sha256", layout->model_sha256, err));
    TRY(create_datasets(writer, layout, err));
    return TAKE(writer);
}

static bool write_rows(GridWriter *writer, Error *err) {
    hsize_t first = writer->count - writer->buffered;
    AUTO(h5) hid_t buffer = H5Screate_simple(1, &writer->buffered, nullptr);
    AUTO(h5) hid_t part = H5Dget_space(writer->columns[0]);
    H5Sselect_hyperslab(part, H5S_SELECT_SET, &first, nullptr, &writer->buffered, nullptr);
    for (size_t i = 0; i < writer->column_count; i++)
        TRY(h5_written(H5Dwrite(writer->columns[i], H5T_NATIVE_INT64, buffer, part, H5P_DEFAULT,
                                writer->rows[i]),
                       err));
    writer->buffered = 0;
    return true;
}

// The disk writes while we compute, which leaves little for the sync that publishes the file.
static bool start_flush(GridWriter *writer, Error *err) {
    if (!file_check_room(writer->path, "more grids", err))
        FAIL_CONTEXT(err, "after %llu grids", (unsigned long long)writer->count);
    sync_file_range(writer->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    writer->unflushed_bytes = 0;
    return true;
}

bool grid_writer_append(GridWriter *writer, const GridRow *row, const void *chunk, size_t size,
                        Error *err) {
    h5_enter();
    hsize_t corner[4] = {writer->count};
    if (size > 0)
        TRY(h5_written(H5Dwrite_chunk(writer->grids, H5P_DEFAULT, 0, corner, size, chunk), err));
    for (size_t i = 0; i < writer->column_count; i++)
        writer->rows[i][writer->buffered] =
            *(const int64_t *)((const char *)row + grid_columns[i].offset);
    writer->count++;
    writer->unflushed_bytes += size + sizeof *row;
    if (++writer->buffered == BUFFERED_ROWS)
        TRY(write_rows(writer, err));
    return writer->unflushed_bytes < FLUSH_BYTES || start_flush(writer, err);
}

// Identifiers are positive, so 0 marks one that is not open.
static void release(hid_t *id) {
    if (*id > 0)
        H5Idec_ref(*id);
    *id = 0;
}

static void release_datasets(GridWriter *writer) {
    release(&writer->grids);
    for (size_t i = 0; i < writer->column_count; i++)
        release(&writer->columns[i]);
}

bool grid_writer_finish(GridWriter *writer, Error *err) {
    if (writer->buffered > 0)
        TRY(write_rows(writer, err));
    TRY(h5_written(H5Fflush(writer->file, H5F_SCOPE_LOCAL), err));
    release_datasets(writer);
    return h5_finish(&writer->file, err);
}

void grid_writer_free(GridWriter *writer) {
    if (!writer)
        return;
    release_datasets(writer);
    release(&writer->file);
    auto_close(&writer->fd);
    free(writer->path);
    free(writer);
}
