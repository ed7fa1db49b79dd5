// NumPy's .npy: a header, then one array.
#include <fcntl.h>
#include <sys/stat.h>

#include "service/events/formats.h"
#include "service/events/formats/npy_header.h"
#include "service/events/formats/npy_stream.h"
#include "storage/files.h"

// Rows that lie one after another stream from the source, which is the only cursor.

static void *stream_open(void *file, const Array *, uint64_t, Error *) {
    return file;
}

static void stream_close(void *) {}

// Columns that lie one after another are each read at their own place in the file.

typedef struct {
    int fd;
    uint64_t offset, size;
    size_t item_bytes;
    ARRAY(uint8_t) slab;
} Place;

// `file` is the place of the first item.
static void *place_open(void *file, const Array *array, uint64_t first, Error *err) {
    Place *place = NEW(Place, err);
    TRY(place);
    *place = *(const Place *)file;
    place->offset = MIN(place->offset + first * array->item_bytes, place->size);
    return place;
}

static bool place_next(void *cursor, const uint8_t **items, size_t *count, Error *err) {
    Place *place = cursor;
    *count = MIN(*count, (place->size - place->offset) / place->item_bytes);
    size_t bytes = *count * place->item_bytes;
    TRY(RESERVE(place->slab, bytes, err));
    TRY(file_read_at(place->slab.items, bytes, place->fd, place->offset, "the recording", err));
    place->offset += bytes;
    *items = place->slab.items;
    return true;
}

static void place_close(void *cursor) {
    free(((Place *)cursor)->slab.items);
    free(cursor);
}

// Each of these two reads the array, and tells a size that the file has at least.

static bool read_rows(uint64_t *size, NpyStream *stream, Arrays *arrays, const Reading *reading,
                      Error *err) {
    static const ArrayAccess access = {stream_open, npy_stream_next, stream_close, nullptr};
    arrays->access = &access;
    arrays->file = stream;
    Bytes rest;
    TRY(arrays_read(arrays, reading, err) && source_peek(stream->source, &rest, 1, err));
    *size = source_offset(stream->source) + rest.size;
    return true;
}

static bool read_columns(uint64_t *size, const NpyStream *stream, Arrays *arrays,
                         const Reading *reading, Error *err) {
    static const ArrayAccess access = {place_open, place_next, place_close, nullptr};
    const char *path = source_as_file(stream->source, err);
    TRY(path);
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        FAIL_ERRNO(err, "cannot read the recording");
    *size = (uint64_t)info.st_size;
    Place start = {fd, stream->header_bytes, *size, stream->item_bytes, {}};
    Arrays placed = {&access, &start, arrays->list};
    return arrays_read(&placed, reading, err);
}

static bool read_npy(const Reading *reading, Error *err) {
    AUTO(arrays) Arrays arrays = {};
    Array *array = arrays_add(&arrays, "", "", err);
    NpyStream stream;
    TRY(array && npy_stream_begin(&stream, array, reading->source, err));
    // A few runs may be columns. Many can only be rows.
    uint64_t size;
    if (array->outer > MAX_COLUMNS)
        TRY(read_rows(&size, &stream, &arrays, reading, err));
    else
        TRY(read_columns(&size, &stream, &arrays, reading, err));
    if (size > stream.header_bytes + array_items(array) * array->item_bytes)
        sink_warn(reading->sink, "skipped what follows the array, as NumPy does");
    return true;
}

static Match probe_npy(Bytes head, const char *) {
    return bytes_start_with(head, NPY_SIGNATURE) ? MATCH_SIGNATURE : MATCH_NO;
}

const Format format_npy = {.name = "npy", .probe = probe_npy, .read = read_npy};
