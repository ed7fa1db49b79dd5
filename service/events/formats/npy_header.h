// The header of a NumPy array: a signature, a version, a length, and a Python dictionary.
#pragma once

#include "service/events/tables/arrays.h"

#define NPY_SIGNATURE "\x93NUMPY"
enum { NPY_PREFIX_BYTES = 12, MAX_NPY_HEADER_BYTES = 1 << 20 };

// The size of the whole header, from its first NPY_PREFIX_BYTES. It is never below that.
bool npy_header_size(size_t *bytes, Bytes prefix, Error *err);
// Fills in the array from a whole header. A pickle becomes its obstacle.
bool npy_header_parse(Array *array, Bytes header, Error *err);
