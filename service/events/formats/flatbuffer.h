// The little of FlatBuffers that AEDAT 4 needs: fields of the root table, with every offset
// checked.
#pragma once

#include "service/events/source.h"

// Sets `at` to where field number `field` of the root table has its `size` bytes, or to 0 if the
// field is absent. False if the buffer is malformed, or its file identifier is another.
bool flatbuffer_field(size_t *at, Bytes buffer, const char identifier[4], size_t field,
                      size_t size);
// The same for a vector or a string: where its items start, and how many it declares (0 if
// absent). The items themselves may lie past the end of `buffer`.
bool flatbuffer_vector(size_t *at, size_t *count, Bytes buffer, const char identifier[4],
                       size_t field);
