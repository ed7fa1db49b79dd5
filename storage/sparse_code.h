// The Huffman code that sparse_deflate.c writes and sparse_inflate.c reads.
#pragma once

#include <stdint.h>

enum {
    END_OF_BLOCK = 256,
    LONGEST_MATCH = 258,
    LONGEST_MATCH_SYMBOL = 285,
    LONGEST_MATCH_BITS = 3,
    SYMBOLS = 286,
    ADLER_MODULUS = 65521,
};

typedef struct {
    uint32_t bits, count; // the first bit to write is the lowest
} Code;

typedef struct {
    Code symbols[SYMBOLS];
    Code gaps[LONGEST_MATCH + 1]; // for n zero bytes
    uint8_t header[128];
    unsigned header_bits;
} SparseCode;

const SparseCode *sparse_code();

// A stream's last four bytes, from the sum of its `size` bytes and that of each times its offset.
// Adler-32's second sum counts the byte at offset i (size - i) times, and its leading 1 too.
static inline uint32_t adler_trailer(uint64_t size, uint64_t sum, uint64_t weighted_sum) {
    uint64_t first = (1 + sum) % ADLER_MODULUS;
    uint64_t second = (size * first + ADLER_MODULUS - weighted_sum % ADLER_MODULUS) % ADLER_MODULUS;
    return __builtin_bswap32((uint32_t)(second << 16 | first));
}

// An element's share of those sums: its bytes, and each times its place within the element.
typedef struct {
    uint32_t bytes, within;
} WordSums;

INLINE WordSums word_sums(uint32_t word) {
    uint32_t b1 = word >> 8 & 255, b2 = word >> 16 & 255, b3 = word >> 24;
    return (WordSums){(word & 255) + b1 + b2 + b3, b1 + 2 * b2 + 3 * b3};
}
