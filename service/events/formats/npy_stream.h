// One NumPy array, read front to back from a source: a .npy file, or an entry of a .npz.
#pragma once

#include "service/events/tables/arrays.h"

typedef struct {
    Source *source;
    size_t item_bytes;
    uint64_t header_bytes;
    uint64_t passed_bytes; // what the next slab comes after, and the source has not yet consumed
} NpyStream;

// Parses the header into `array`, and consumes nothing.
bool npy_stream_begin(NpyStream *stream, Array *array, Source *source, Error *err);
// As ArrayAccess.next, with a stream as the cursor.
bool npy_stream_next(void *cursor, const uint8_t **items, size_t *count, Error *err);
