#include "service/events/formats/npy_stream.h"

#include "service/events/formats/npy_header.h"

bool npy_stream_begin(NpyStream *stream, Array *array, Source *source, Error *err) {
    Bytes head;
    size_t size;
    TRY(source_peek(source, &head, NPY_PREFIX_BYTES, err) && npy_header_size(&size, head, err));
    TRY(source_peek(source, &head, size, err));
    if (head.size < size)
        FAIL(err, ERR_UNREADABLE, "the file is truncated within its NumPy header");
    TRY(npy_header_parse(array, (Bytes){head.data, size}, err));
    *stream = (NpyStream){source, array->item_bytes, size, size};
    return true;
}

bool npy_stream_next(void *cursor, const uint8_t **items, size_t *count, Error *err) {
    NpyStream *stream = cursor;
    Bytes bytes;
    TRY(source_skip(stream->source, &stream->passed_bytes, err));
    // One byte more takes the last slab to the source's end, where a zip's checksum is tested.
    TRY(source_peek(stream->source, &bytes, *count * stream->item_bytes + 1, err));
    *items = bytes.data;
    *count = MIN(*count, bytes.size / stream->item_bytes);
    stream->passed_bytes = *count * stream->item_bytes;
    return true;
}
