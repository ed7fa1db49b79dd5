// NumPy's .npy: a header, then one array.
#include <fcntl.h>
#include <sys/stat.h>

#include "service/events/formats.h"
#include "service/events/formats/npy_header.h"
#include "storage/files.h"

typedef struct {
    Source *source;
    size_t header_bytes, item_bytes;
    size_t lent_bytes; // of the source, which the last slab still uses
    int fd;
    uint64_t size; // of `fd`
} Npy;

// Rows that lie one after another stream from the source.

static void *stream_open(void *file, const Array *array, uint64_t first, Error *err) {
    (void)array, (void)first, (void)err;
    return file;
}

static bool stream_next(void *cursor, const uint8_t **items, size_t *count, Error *err) {
    Npy *npy = cursor;
    source_consume(npy->source, npy->lent_bytes);
    Bytes bytes;
    npy->lent_bytes = 0;
    TRY(source_peek(npy->source, &bytes, *count * npy->item_bytes, err));
    *items = bytes.data;
    *count = MIN(*count, bytes.size / npy->item_bytes);
    npy->lent_bytes = *count * npy->item_bytes;
    return true;
}

static void stream_close(void *cursor) {
    Npy *npy = cursor;
    source_consume(npy->source, npy->lent_bytes);
}

// Columns that lie one after another are each read at their own place in the file.

typedef struct {
    const Npy *npy;
    uint64_t offset;
    ARRAY(uint8_t) slab;
} Place;

static void *place_open(void *file, const Array *array, uint64_t first, Error *err) {
    Place *place = NEW(Place, err);
    TRY(place);
    place->npy = file;
    place->offset = MIN(place->npy->header_bytes + first * array->item_bytes, place->npy->size);
    return place;
}

static bool place_next(void *cursor, const uint8_t **items, size_t *count, Error *err) {
    Place *place = cursor;
    const Npy *npy = place->npy;
    *count = MIN(*count, (npy->size - place->offset) / npy->item_bytes);
    size_t bytes = *count * npy->item_bytes;
    TRY(RESERVE(place->slab, bytes, err));
    TRY(file_read_at(place->slab.items, bytes, npy->fd, place->offset, "the recording", err));
    place->offset += bytes;
    *items = place->slab.items;
    return true;
}

static void place_close(void *cursor) {
    free(((Place *)cursor)->slab.items);
    free(cursor);
}

static void warn_of_rest(Sink *sink) {
    sink_warn(sink, "skipped what follows the array, as NumPy does");
}

static bool read_rows(Npy *npy, Arrays *arrays, const Reading *reading, Error *err) {
    static const ArrayAccess access = {stream_open, stream_next, stream_close, NULL};
    arrays->access = &access;
    source_consume(npy->source, npy->header_bytes);
    Bytes rest;
    TRY(arrays_read(arrays, reading, err) && source_peek(npy->source, &rest, 1, err));
    uint64_t end = npy->header_bytes + array_items(arrays->list.items) * npy->item_bytes;
    if (rest.size && source_offset(npy->source) == end)
        warn_of_rest(reading->sink);
    return true;
}

static bool read_columns(Npy *npy, Arrays *arrays, const Reading *reading, Error *err) {
    static const ArrayAccess access = {place_open, place_next, place_close, NULL};
    arrays->access = &access;
    const char *path = source_as_file(npy->source, err);
    TRY(path);
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        FAIL_ERRNO(err, "cannot read the recording");
    npy->fd = fd;
    npy->size = (uint64_t)info.st_size;
    if (npy->size > npy->header_bytes + array_items(arrays->list.items) * npy->item_bytes)
        warn_of_rest(reading->sink);
    return arrays_read(arrays, reading, err);
}

static bool read_npy(const Reading *reading, Error *err) {
    Npy npy = {.source = reading->source};
    Bytes head;
    TRY(source_peek(npy.source, &head, NPY_PREFIX_BYTES, err));
    TRY(npy_header_size(&npy.header_bytes, head, err));
    TRY(source_peek(npy.source, &head, npy.header_bytes, err));
    if (head.size < npy.header_bytes)
        FAIL(err, ERR_UNREADABLE, "the file is truncated within its NumPy header");
    AUTO(arrays) Arrays arrays = {.file = &npy};
    Array *array = arrays_add(&arrays, "", "", err);
    TRY(array && npy_header_parse(array, (Bytes){head.data, npy.header_bytes}, err));
    npy.item_bytes = array->item_bytes;
    // A few long runs may be columns. Many runs can only be rows.
    if (array->outer > MAX_COLUMNS && array->inner <= MAX_COLUMNS)
        return read_rows(&npy, &arrays, reading, err);
    return read_columns(&npy, &arrays, reading, err);
}

static Match probe_npy(Bytes head, const char *name) {
    (void)name;
    return bytes_start_with(head, NPY_SIGNATURE) ? MATCH_SIGNATURE : MATCH_NO;
}

const Format format_npy = {.name = "npy", .probe = probe_npy, .read = read_npy};
