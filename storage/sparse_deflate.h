// Writes the zlib stream (RFC 1950, 1951) of a mostly zero array straight from its non-zero values.
// A general compressor would spend longer scanning the zeros than the LSTM spends on the events.
#pragma once

#include <stdint.h>

#include "common/memory.h"

typedef ARRAY(uint8_t) ByteArray;

typedef struct {
    ByteArray *out; // the stream is appended to it
    uint64_t bits;  // not yet a whole byte
    unsigned bit_count;
    size_t element_bytes;
    uint64_t size, position;    // of the dense array, in bytes
    uint64_t sum, weighted_sum; // for Adler-32: the bytes, and each times its offset
} SparseDeflate;

// Elements are floats or single bytes, as `element_bytes` says. The array is under 4 GiB.
bool sparse_deflate_begin(SparseDeflate *stream, ByteArray *out, uint64_t dense_bytes,
                          size_t element_bytes, Error *err);
// Sets element base + indices[i] to values[i * stride]. Elements must rise, from call to call too.
// Values for bytes are whole, from 0 to 255.
bool sparse_deflate_put(SparseDeflate *stream, uint64_t base, const uint32_t *indices,
                        const float *values, size_t stride, size_t count, Error *err);
bool sparse_deflate_end(SparseDeflate *stream, Error *err);

// Takes some of an array's elements, in rising order, each as its bits. All others are zero.
typedef void SparseVisit(void *context, const uint32_t *indices, const uint32_t *words,
                         size_t count);

typedef struct {
    const uint8_t *data; // followed by SPARSE_INFLATE_SLACK readable bytes
    size_t size;
    uint64_t dense_bytes;
    size_t element_bytes;
} SparseStream;
enum { SPARSE_INFLATE_SLACK = 16 };

// Whether the stream starts as those above do. Any other needs a general inflater.
bool sparse_deflate_wrote(const SparseStream *stream);
// Reads such a stream back, in time that follows its values. False if it is damaged.
bool sparse_inflate(const SparseStream *stream, SparseVisit *visit, void *context);
