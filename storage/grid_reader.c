#include "storage/grid_reader.h"

#include <inttypes.h>
#include <string.h>

#include "common/json.h"
#include "common/limits.h"
#include "storage/h5.h"

enum { MAX_CHANNELS = 1 << 20, ELEMENTS_A_VISIT = 1024 };

struct GridReader {
    hid_t file, grids;
    GridShape shape;
    bool as_written; // each grid is one deflated chunk, which a copy made elsewhere need not keep
};

static hid_t stored_type(Dtype dtype) {
    return dtype == DTYPE_UINT8 ? H5T_STD_U8LE : H5T_IEEE_F32LE;
}

static bool read_shape(GridReader *reader, Error *err) {
    H5Shape found;
    TRY(h5_dataset_shape(&found, reader->grids, "grids", err));
    AUTO(h5) hid_t type = H5Dget_type(reader->grids);
    bool bytes = H5Tequal(type, stored_type(DTYPE_UINT8)) > 0;
    if (found.rank != 4 || !(bytes || H5Tequal(type, stored_type(DTYPE_FLOAT32)) > 0))
        FAIL(err, ERR_UNREADABLE, "grids is not float32 or uint8 of shape [N, C, H, W]");
    const GridShape shape = reader->shape =
        (GridShape){found.size[0], found.size[1], found.size[2], found.size[3],
                    bytes ? DTYPE_UINT8 : DTYPE_FLOAT32};
    if (shape.grids > MAX_GRIDS || shape.channels > MAX_CHANNELS ||
        MAX(shape.height, shape.width) > MAX_SENSOR_SIDE || grid_bytes(&shape) == 0 ||
        grid_bytes(&shape) > MAX_GRID_BYTES)
        FAIL(err, ERR_UNREADABLE,
             "grids must hold at most %d grids, each of 1 to %d bytes and %d pixels a side",
             MAX_GRIDS, MAX_GRID_BYTES, MAX_SENSOR_SIDE);
    return true;
}

static bool read_layout(GridReader *reader, Error *err) {
    const GridShape *shape = &reader->shape;
    AUTO(h5) hid_t creation = H5Dget_create_plist(reader->grids);
    hsize_t chunk[4], whole[4] = {1, shape->channels, shape->height, shape->width};
    if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_chunk(creation, 4, chunk) != 4)
        return true;
    double chunk_bytes = (double)dtype_bytes(shape->dtype);
    for (size_t i = 0; i < COUNT_OF(chunk); i++)
        chunk_bytes *= (double)chunk[i];
    if (chunk_bytes > MAX_GRID_BYTES)
        FAIL(err, ERR_UNREADABLE, "grids has chunks of more than %d bytes", MAX_GRID_BYTES);
    H5D_fill_value_t fill;
    reader->as_written =
        memcmp(chunk, whole, sizeof chunk) == 0 && H5Pget_nfilters(creation) == 1 &&
        H5Pget_filter2(creation, 0, nullptr, nullptr, nullptr, 0, nullptr, nullptr) ==
            H5Z_FILTER_DEFLATE &&
        H5Pfill_value_defined(creation, &fill) >= 0 && fill == H5D_FILL_VALUE_DEFAULT;
    return true;
}

GridReader *grid_reader_open(const char *path, Error *err) {
    AUTO(grid_reader_close) GridReader *reader = NEW(GridReader, err);
    TRY(reader);
    reader->file = reader->grids = H5I_INVALID_HID;
    TRY(h5_open(&reader->file, path, err));
    if (h5_product(reader->file) != H5_GRIDS)
        FAIL(err, ERR_UNREADABLE, "the file is not a grids.h5, as an encode job writes it");
    int64_t version;
    TRY(h5_read_integer_attribute(&version, reader->file, "format_version", err));
    if (version != GRID_FORMAT_VERSION)
        FAIL(err, ERR_UNREADABLE, "the file has version %" PRId64 ", and this program reads %d",
             version, GRID_FORMAT_VERSION);
    TRY(h5_open_dataset(&reader->grids, reader->file, "grids", err));
    TRY(read_shape(reader, err) && read_layout(reader, err));
    return TAKE(reader);
}

void grid_reader_close(GridReader *reader) {
    if (!reader)
        return;
    auto_h5(&reader->grids);
    auto_h5(&reader->file);
    free(reader);
}

const GridShape *grid_reader_shape(const GridReader *reader) {
    return &reader->shape;
}

char *grid_reader_spec(const GridReader *reader, Error *err) {
    return h5_read_text_attribute(reader->file, "spec", "", err);
}

// `corner` and `size` have the dataset's rank.
static bool read_block(void *values, hid_t dataset, hid_t type, int rank, const hsize_t *corner,
                       const hsize_t *size) {
    AUTO(h5) hid_t memory = H5Screate_simple(rank, size, nullptr);
    AUTO(h5) hid_t part = H5Dget_space(dataset);
    return H5Sget_simple_extent_ndims(part) == rank &&
           H5Sselect_hyperslab(part, H5S_SELECT_SET, corner, nullptr, size, nullptr) >= 0 &&
           H5Dread(dataset, type, memory, part, H5P_DEFAULT, values) >= 0;
}

// HDF5 reports a chunk that was never written as an error.
uint64_t grid_reader_stored_bytes(const GridReader *reader, uint64_t n) {
    hsize_t bytes;
    if (!reader->as_written)
        return grid_bytes(&reader->shape);
    return H5Dget_chunk_storage_size(reader->grids, (hsize_t[4]){n}, &bytes) < 0 ? 0 : bytes;
}

static bool damaged(uint64_t n, Error *err) {
    FAIL(err, ERR_UNREADABLE, "grid %" PRIu64 " is damaged", n);
}

// For a copy that another program has compressed again.
static bool visit_dense(const GridReader *reader, uint64_t n, SparseVisit *visit, void *context,
                        Error *err) {
    const GridShape *shape = &reader->shape;
    const size_t size = dtype_bytes(shape->dtype), elements = grid_bytes(shape) / size;
    AUTO(free) uint8_t *dense = allocate(elements, size, err);
    TRY(dense);
    if (!read_block(dense, reader->grids, stored_type(shape->dtype), 4, (hsize_t[4]){n},
                    (hsize_t[]){1, shape->channels, shape->height, shape->width}))
        return damaged(n, err);
    for (size_t i = 0; i < elements;) {
        uint32_t indices[ELEMENTS_A_VISIT], words[ELEMENTS_A_VISIT];
        size_t count = 0;
        for (; i < elements && count < ELEMENTS_A_VISIT; i++) {
            indices[count] = (uint32_t)i;
            words[count] = size == 1 ? dense[i] : ((const uint32_t *)dense)[i];
            count += words[count] != 0;
        }
        visit(context, indices, words, count);
    }
    return true;
}

// A new buffer of the `size` bytes that grid `n` is stored as. `deflated` is false if HDF5 skipped
// the filter.
static uint8_t *read_chunk(bool *deflated, const GridReader *reader, uint64_t n, uint64_t size,
                           Error *err) {
    if (size > 2 * grid_bytes(&reader->shape) + 1024) // more than any compressor makes of it
        LEAVE_AFTER(damaged(n, err));
    AUTO(free) uint8_t *chunk = allocate(size + SPARSE_INFLATE_SLACK, 1, err);
    TRY(chunk);
    uint32_t skipped_filters;
    if (H5Dread_chunk(reader->grids, H5P_DEFAULT, (hsize_t[4]){n}, &skipped_filters, chunk) < 0)
        LEAVE_AFTER(damaged(n, err));
    *deflated = !skipped_filters;
    return TAKE(chunk);
}

// The chunk is read raw, so that HDF5's global lock is not held while it is inflated.
bool grid_reader_visit(const GridReader *reader, uint64_t n, SparseVisit *visit, void *context,
                       Error *err) {
    if (!reader->as_written)
        return visit_dense(reader, n, visit, context, err);
    uint64_t size = grid_reader_stored_bytes(reader, n);
    if (size == 0) {
        int64_t events;
        TRY(grid_reader_column(reader, &events, "events", n, 1, err));
        return events == 0 || visit_dense(reader, n, visit, context, err);
    }
    bool deflated;
    AUTO(free) uint8_t *chunk = read_chunk(&deflated, reader, n, size, err);
    TRY(chunk);
    SparseStream stream = {chunk, size, grid_bytes(&reader->shape),
                           dtype_bytes(reader->shape.dtype)};
    if (!deflated || !sparse_deflate_wrote(&stream))
        return visit_dense(reader, n, visit, context, err);
    return sparse_inflate(&stream, visit, context) || damaged(n, err);
}

static bool read_list(const GridReader *reader, void *values, hid_t type, const char *name,
                      hsize_t first, hsize_t count, Error *err) {
    AUTO(h5) hid_t dataset = H5I_INVALID_HID;
    TRY(h5_open_dataset(&dataset, reader->file, name, err));
    if (!read_block(values, dataset, type, 1, &first, &count))
        FAIL(err, ERR_UNREADABLE, "%s is damaged or too short", name);
    return true;
}

bool grid_reader_column(const GridReader *reader, int64_t *values, const char *name, uint64_t first,
                        size_t count, Error *err) {
    if (count > 0 && (strcmp(name, "label") != 0 || h5_exists(reader->file, name)))
        return read_list(reader, values, H5T_NATIVE_INT64, name, first, count, err);
    for (size_t i = 0; i < count; i++)
        values[i] = -1;
    return true;
}

static bool copy_grid(GridWriter *writer, const GridRow *row, const GridReader *reader, uint64_t n,
                      Error *err) {
    if (row->events == 0)
        return grid_writer_append(writer, row, nullptr, 0, err);
    uint64_t size = grid_reader_stored_bytes(reader, n);
    if (size == 0 || !reader->as_written)
        return damaged(n, err);
    bool deflated;
    AUTO(free) uint8_t *chunk = read_chunk(&deflated, reader, n, size, err);
    TRY(chunk);
    return deflated ? grid_writer_append(writer, row, chunk, size, err) : damaged(n, err);
}

bool grid_reader_copy(const GridReader *reader, GridWriter *writer, uint64_t first, size_t count,
                      int64_t clips_before, Error *err) {
    AUTO(free) GridRow *rows = allocate(count, sizeof *rows, err);
    AUTO(free) int64_t *values = allocate(count, sizeof *values, err);
    TRY(rows && values);
    for (const GridColumn *column = grid_columns; column < grid_columns + GRID_COLUMNS; column++) {
        TRY(grid_reader_column(reader, values, column->name, first, count, err));
        for (size_t i = 0; i < count; i++)
            *(int64_t *)((char *)&rows[i] + column->offset) = values[i];
    }
    for (size_t i = 0; i < count; i++) {
        rows[i].clip += clips_before;
        TRY(copy_grid(writer, &rows[i], reader, first + i, err));
    }
    return true;
}

uint64_t grid_reader_name_count(const GridReader *reader, const char *list) {
    H5Shape shape;
    bool found = h5_exists(reader->file, list) && h5_shape(&shape, reader->file, list, &(Error){});
    return found ? shape.size[0] : 0;
}

json_t *grid_reader_names(const GridReader *reader, const char *list, uint64_t first, size_t count,
                          Error *err) {
    AUTO(h5) hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    AUTO(free) char **stored = allocate(count + 1, sizeof *stored, err);
    TRY(stored && (count == 0 || read_list(reader, stored, type, list, first, count, err)));
    json_auto_t *names = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(names, json_string(stored[i] ?: ""));
        H5free_memory(stored[i]);
    }
    return json_made(json_array_size(names) == count ? TAKE(names) : nullptr, err);
}
