#include "service/events/formats/hdf5_dataset.h"

#include <inttypes.h>

#include "service/events/formats/hdf5_filters.h"

enum {
    MAX_CHUNK_MIB = 256,
    READ_BYTES = 1 << 18,
    MAX_CHUNKS_PER_READ = 256, // HDF5 spends kilobytes on each
};

static NumberType describe_number(hid_t type) {
    size_t bytes = H5Tget_size(type);
    bool big_endian = H5Tget_order(type) == H5T_ORDER_BE;
    switch (H5Tget_class(type)) {
    case H5T_INTEGER:
    case H5T_ENUM: // h5py's booleans
        return number_type(H5Tget_sign(type) == H5T_SGN_2 ? NUMBER_SIGNED : NUMBER_UNSIGNED, bytes,
                           big_endian);
    case H5T_BITFIELD: // PyTables' booleans
        return number_type(NUMBER_UNSIGNED, bytes, big_endian);
    case H5T_FLOAT: {
        size_t ieee_bias = bytes == 2 ? 15 : bytes == 4 ? 127 : 1023;
        bool ieee = H5Tget_ebias(type) == ieee_bias && H5Tget_precision(type) == 8 * bytes;
        return number_type(ieee ? NUMBER_FLOAT : NUMBER_NONE, bytes, big_endian);
    }
    default:
        return (NumberType){};
    }
}

static bool describe_members(Array *array, hid_t type, Error *err) {
    if (H5Tget_class(type) != H5T_COMPOUND)
        return array_add_member(array, "", (Member){.type = describe_number(type)}, err);
    for (int i = 0; i < H5Tget_nmembers(type); i++) {
        AUTO(h5) hid_t own = H5Tget_member_type(type, (unsigned)i);
        Member member = {.offset = H5Tget_member_offset(type, (unsigned)i),
                         .type = describe_number(own)};
        if (member.offset > array->item_bytes ||
            member.type.bytes > array->item_bytes - member.offset)
            FAIL(err, ERR_UNREADABLE, "the type of %.200s is damaged", array->path);
        char *name = H5Tget_member_name(type, (unsigned)i);
        bool added = !name || array_add_member(array, name, member, err);
        H5free_memory(name);
        TRY(added);
    }
    return true;
}

bool hdf5_dataset_describe(Array *array, hid_t dataset, Error *err) {
    AUTO(h5) hid_t type = H5Dget_type(dataset);
    AUTO(h5) hid_t space = H5Dget_space(dataset);
    hsize_t extent[H5S_MAX_RANK] = {};
    int rank = H5Sget_simple_extent_dims(space, extent, nullptr);
    array->item_bytes = H5Tget_size(type);
    if (rank < 0 || H5Sget_simple_extent_type(space) == H5S_NULL ||
        !array_set_shape(array, (uint64_t[]){extent[0], extent[1]}, (size_t)rank))
        return true;
    return describe_members(array, type, err);
}

// The stored type wherever it is plain, so that HDF5 has nothing to convert.
static hid_t number_in_memory(hid_t stored) {
    hid_t type = H5Tcopy(stored);
    if (H5Tget_class(type) == H5T_INTEGER) { // it may use only some of its bits
        H5Tset_offset(type, 0);
        H5Tset_precision(type, 8 * H5Tget_size(stored));
    }
    return type;
}

// A record keeps its layout, less the members that are no numbers.
static hid_t item_in_memory(hid_t stored) {
    if (H5Tget_class(stored) != H5T_COMPOUND)
        return number_in_memory(stored);
    hid_t record = H5Tcreate(H5T_COMPOUND, H5Tget_size(stored));
    for (int i = 0; i < H5Tget_nmembers(stored); i++) {
        AUTO(h5) hid_t own = H5Tget_member_type(stored, (unsigned)i);
        if (describe_number(own).kind == NUMBER_NONE)
            continue;
        AUTO(h5) hid_t number = number_in_memory(own);
        char *name = H5Tget_member_name(stored, (unsigned)i);
        H5Tinsert(record, name, H5Tget_member_offset(stored, (unsigned)i), number);
        H5free_memory(name);
    }
    return record;
}

// Reads end at the edges of chunks, so that a cursor unpacks none twice.
typedef struct {
    const Array *array;
    hid_t dataset, space, type, creation;
    hsize_t chunk[2];   // 1 x 1 unless it is chunked
    size_t chunk_bytes; // 0 unless it is chunked
    uint64_t next_item; // the first that is not in the buffer
    ARRAY(uint8_t) buffer;
    size_t used_bytes; // of the buffer
} Cursor;

void hdf5_dataset_close(void *cursor) {
    Cursor *own = cursor;
    const hid_t ids[] = {own->creation, own->type, own->space, own->dataset};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        auto_h5(&ids[i]);
    free(own->buffer.items);
    free(own);
}
DEFINE_AUTO(Cursor, hdf5_dataset_close)

static uint64_t divide_up(uint64_t count, uint64_t divisor) {
    return count / divisor + (count % divisor != 0);
}

static bool measure_chunks(Cursor *cursor, size_t item_bytes, Error *err) {
    if (H5Pget_chunk(cursor->creation, 2, cursor->chunk) < 0 || !cursor->chunk[0] ||
        !cursor->chunk[1])
        FAIL(err, ERR_UNREADABLE, "the size of its chunks is damaged");
    // Whole rows come from a band of chunks that lie side by side.
    uint64_t inner = cursor->array->inner;
    double band = (double)cursor->chunk[0] * (double)item_bytes *
                  (double)MAX(cursor->chunk[1], inner <= MAX_COLUMNS ? inner : 0);
    if (band > MAX_CHUNK_MIB << 20)
        FAIL(err, ERR_LIMIT,
             "its chunks unpack to %.0f MiB, and the limit is %d; save it in smaller chunks",
             band / (1 << 20), MAX_CHUNK_MIB);
    cursor->chunk_bytes = cursor->chunk[0] * cursor->chunk[1] * item_bytes;
    return hdf5_filters_check(cursor->creation, err);
}

// HDF5 would make up what is missing, without end.
static bool check_written(const Cursor *cursor, Error *err) {
    const Array *array = cursor->array;
    hsize_t written = 0, declared = array_items(array);
    if (cursor->chunk_bytes) {
        H5Dget_num_chunks(cursor->dataset, cursor->space, &written);
        declared =
            divide_up(array->outer, cursor->chunk[0]) * divide_up(array->inner, cursor->chunk[1]);
    } else if (H5Dget_storage_size(cursor->dataset) > 0) {
        written = declared;
    }
    if (written < declared)
        FAIL(err, ERR_UNREADABLE,
             "%.200s declares %" PRIu64 " values, but %s of them were never written; resize it "
             "to those that were",
             array->path, array_items(array), written ? "some" : "all");
    return true;
}

void *hdf5_dataset_open(void *file, const Array *array, uint64_t first, Error *err) {
    AUTO(hdf5_dataset_close) Cursor *cursor = NEW(Cursor, err);
    TRY(cursor);
    *cursor = (Cursor){array,           H5I_INVALID_HID, H5I_INVALID_HID,   H5I_INVALID_HID,
                       H5I_INVALID_HID, .chunk = {1, 1}, .next_item = first};
    TRY(h5_open_dataset(&cursor->dataset, *(hid_t *)file, array->path, err));
    AUTO(h5) hid_t stored = H5Dget_type(cursor->dataset);
    cursor->type = item_in_memory(stored);
    cursor->space = H5Dget_space(cursor->dataset);
    cursor->creation = H5Dget_create_plist(cursor->dataset);
    if (H5Tget_size(cursor->type) != array->item_bytes)
        FAIL(err, ERR_UNREADABLE, "the type of %.200s is damaged", array->path);
    if (H5Pget_layout(cursor->creation) == H5D_CHUNKED)
        TRY(measure_chunks(cursor, array->item_bytes, err));
    TRY(check_written(cursor, err));
    return TAKE(cursor);
}

// How far to read along an axis of `length`, from `start`, where each step gives `step_bytes`.
static hsize_t read_length(const Cursor *cursor, int axis, hsize_t start, hsize_t length,
                           size_t step_bytes) {
    hsize_t chunk = cursor->chunk[axis], chunks = divide_up(READ_BYTES, chunk * step_bytes);
    if (cursor->chunk_bytes)
        chunks = MIN(chunks, MAX_CHUNKS_PER_READ);
    return MIN(chunks * chunk - start % chunk, length - start);
}

static bool read_more(Cursor *cursor, bool whole_runs, Error *err) {
    const Array *array = cursor->array;
    hsize_t start[2] = {cursor->next_item / array->inner, cursor->next_item % array->inner};
    hsize_t size[2] = {1, array->inner};
    if (whole_runs)
        size[0] = read_length(cursor, 0, start[0], array->outer, array->inner * array->item_bytes);
    else
        size[1] = read_length(cursor, 1, start[1], array->inner, array->item_bytes);
    size_t items = size[0] * size[1], bytes = items * array->item_bytes;
    TRY(RESERVE(cursor->buffer, cursor->buffer.count + bytes, err));

    int rank = H5Sget_simple_extent_ndims(cursor->space);
    AUTO(h5) hid_t memory = rank ? H5Screate_simple(rank, size, nullptr) : H5Screate(H5S_SCALAR);
    hdf5_filters_expect(cursor->creation, cursor->chunk_bytes);
    if ((rank &&
         H5Sselect_hyperslab(cursor->space, H5S_SELECT_SET, start, nullptr, size, nullptr) < 0) ||
        H5Dread(cursor->dataset, cursor->type, memory, cursor->space, H5P_DEFAULT,
                cursor->buffer.items + cursor->buffer.count) < 0)
        FAIL(err, ERR_UNREADABLE, "%.200s is damaged at or after value %" PRIu64, array->path,
             cursor->next_item + 1);
    cursor->buffer.count += bytes;
    cursor->next_item += items;
    return true;
}

bool hdf5_dataset_next(void *cursor, const uint8_t **items, size_t *count, Error *err) {
    Cursor *own = cursor;
    size_t bytes = *count * own->array->item_bytes;
    if (own->used_bytes && own->buffer.count - own->used_bytes < bytes) {
        own->buffer.count -= own->used_bytes;
        memmove(own->buffer.items, own->buffer.items + own->used_bytes, own->buffer.count);
        own->used_bytes = 0;
    }
    while (own->buffer.count - own->used_bytes < bytes)
        TRY(read_more(own, own->array->inner <= MAX_COLUMNS, err));
    *items = own->buffer.items + own->used_bytes;
    own->used_bytes += bytes;
    return true;
}
