// One deflate block with a Huffman code that is fixed here. A gap is a literal zero followed by
// matches at distance 1. The longest match has the all-zero code, and so has that distance, so most
// of a long gap is written by moving on three bits for each 258 bytes.
#include "storage/sparse_deflate.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

#include "common/clones.h"
#include "storage/sparse_code.h"

enum {
    MAX_VALUE_BYTES = 8, // four literals and a gap's first code take 36 + 18 bits
    SLACK = 16,          // put() stores whole words
    MAX_PUT_BITS = 56,
    VALUES_A_PASS = 512,
};

static SparseCode table;

// These fill the code space exactly, as inflaters demand. In 512ths: 128 + 32 + 32 + 8, 2 each for
// 0x80, the end and 28 lengths, and 1 each for 252 literals.
static uint8_t symbol_length(int symbol) {
    switch (symbol) {
    case LONGEST_MATCH_SYMBOL:
        return 2;
    case 0x00:
    case 0x3f: // the top byte of floats from 0.5 to 2
        return 4;
    case 0x3e:
        return 6;
    default:
        return symbol == 0x80 || symbol >= END_OF_BLOCK ? 8 : 9;
    }
}

static void assign_codes(Code *codes, const uint8_t *lengths, int count) {
    uint32_t next = 0;
    for (uint32_t length = 1; length <= 15; length++, next <<= 1)
        for (int symbol = 0; symbol < count; symbol++) {
            if (lengths[symbol] != length)
                continue;
            codes[symbol] = (Code){0, length};
            for (uint32_t bit = 0; bit < length; bit++)
                codes[symbol].bits |= (next >> bit & 1) << (length - 1 - bit);
            next++;
        }
}

INLINE Code then(Code first, Code second) {
    return (Code){first.bits | second.bits << first.count, first.count + second.count};
}

// The code for repeating the last byte, a zero, fewer than LONGEST_MATCH times.
static Code repeat_code(uint32_t length) {
    if (length < 3)
        return length ? then(table.symbols[0], repeat_code(length - 1)) : (Code){0, 0};
    uint32_t above = length - 3;
    uint32_t extra = above < 8 ? 0 : 29 - (uint32_t)__builtin_clz(above);
    Code code = table.symbols[257 + 4 * extra + (above >> extra)];
    return then(then(code, (Code){above & ((1U << extra) - 1), extra}), (Code){0, 1});
}

static void header_put(Code code) {
    for (uint32_t bit = 0; bit < code.count; bit++, table.header_bits++)
        table.header[table.header_bits / 8] |= (code.bits >> bit & 1) << table.header_bits % 8;
}

static void build_header(const uint8_t *lengths, int count) {
    enum { REPEAT = 16, ALPHABET = 19 };
    static const uint8_t order[ALPHABET] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                            11, 4,  12, 3, 13, 2, 14, 1, 15};
    static const uint8_t alphabet[ALPHABET] = {[1] = 4, [2] = 4, [4] = 4,     [6] = 4,
                                               [8] = 3, [9] = 3, [REPEAT] = 1};
    Code codes[ALPHABET];
    assign_codes(codes, alphabet, ALPHABET);
    header_put((Code){0x0178, 16}); // zlib: deflate with a 32 KiB window
    header_put((Code){5, 3});       // the last block, with its own code
    header_put((Code){SYMBOLS - 257, 5});
    header_put((Code){(uint32_t)(count - SYMBOLS - 1), 5});
    header_put((Code){ALPHABET - 4, 4});
    for (int i = 0; i < ALPHABET; i++)
        header_put((Code){alphabet[order[i]], 3});
    for (int i = 0; i < count;) {
        int run = 0;
        while (i > 0 && i + run < count && run < 6 && lengths[i + run] == lengths[i - 1])
            run++;
        header_put(run >= 3 ? then(codes[REPEAT], (Code){(uint32_t)run - 3, 2})
                            : codes[lengths[i]]);
        i += run >= 3 ? run : 1;
    }
}

static void build_table() {
    uint8_t lengths[SYMBOLS + 2] = {[SYMBOLS] = 1, 1}; // then two distances, to fill their code
    for (int symbol = 0; symbol < SYMBOLS; symbol++)
        lengths[symbol] = symbol_length(symbol);
    assign_codes(table.symbols, lengths, SYMBOLS);
    for (uint32_t zeros = 1; zeros <= LONGEST_MATCH; zeros++)
        table.gaps[zeros] = then(table.symbols[0], repeat_code(zeros - 1));
    build_header(lengths, COUNT_OF(lengths));
}

const SparseCode *sparse_code() {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_table);
    return &table;
}

// A stream's end, held in registers while values are written.
typedef struct {
    uint8_t *at;
    uint64_t bits, count; // count < 8
} Cursor;

// At most MAX_PUT_BITS.
INLINE void put(Cursor *cursor, uint64_t bits, uint64_t count) {
    cursor->bits |= bits << cursor->count;
    cursor->count += count;
    uint64_t word = htole64(cursor->bits);
    memcpy(cursor->at, &word, sizeof word);
    cursor->at += cursor->count / 8;
    cursor->bits >>= cursor->count & 56;
    cursor->count &= 7;
}

// `first` is the code for the part of the gap that its longest matches leave.
INLINE void put_gap(Cursor *cursor, Code first, uint32_t matches) {
    uint64_t count = first.count + (uint64_t)matches * LONGEST_MATCH_BITS;
    put(cursor, first.bits, MIN(count, MAX_PUT_BITS)); // which leaves only zero bits pending
    if (count <= MAX_PUT_BITS)
        return;
    count += cursor->count - MAX_PUT_BITS;
    memset(cursor->at, 0, count / 8);
    cursor->at += count / 8;
    cursor->count = count % 8;
}

INLINE uint32_t longest_matches(uint32_t zeros) {
    return (zeros - (zeros > 0)) / LONGEST_MATCH;
}

// Makes room for `values` values and the gaps up to byte `end` of the dense array.
static bool open_cursor(Cursor *cursor, SparseDeflate *stream, size_t values, uint64_t end,
                        Error *err) {
    size_t gaps = (end - stream->position) / LONGEST_MATCH * LONGEST_MATCH_BITS / 8;
    TRY(RESERVE(*stream->out, stream->out->count + (values + 1) * MAX_VALUE_BYTES + gaps + SLACK,
                err));
    *cursor = (Cursor){stream->out->items + stream->out->count, stream->bits, stream->bit_count};
    return true;
}

static void close_cursor(SparseDeflate *stream, Cursor cursor) {
    stream->out->count = (size_t)(cursor.at - stream->out->items);
    stream->bits = cursor.bits;
    stream->bit_count = (unsigned)cursor.count;
}

bool sparse_deflate_begin(SparseDeflate *stream, ByteArray *out, uint64_t dense_bytes,
                          size_t element_bytes, Error *err) {
    size_t whole = sparse_code()->header_bits / 8;
    TRY(RESERVE(*out, out->count + whole, err));
    memcpy(out->items + out->count, table.header, whole);
    out->count += whole;
    *stream = (SparseDeflate){.out = out,
                              .bits = table.header[whole],
                              .bit_count = table.header_bits % 8,
                              .element_bytes = element_bytes,
                              .size = dense_bytes};
    return true;
}

// The non-zero values of one pass, as they will be written.
typedef struct {
    size_t count;
    uint32_t ends[VALUES_A_PASS + 1]; // in the dense array's bytes, from the stream's position on
    uint32_t words[VALUES_A_PASS], matches[VALUES_A_PASS], rests[VALUES_A_PASS];
} Pass;

// Works out the gaps and the checksum, in a loop that goes into vectors.
HOT static void measure(Pass *pass, SparseDeflate *stream) {
    const uint32_t size = (uint32_t)stream->element_bytes;
    uint32_t sum = 0, within = 0;
    uint64_t weighted_sum = 0;
    for (size_t i = 0; i < pass->count; i++) {
        uint32_t offset = pass->ends[i + 1] - size, zeros = offset - pass->ends[i];
        pass->matches[i] = longest_matches(zeros);
        pass->rests[i] = zeros - pass->matches[i] * LONGEST_MATCH;
        WordSums word = word_sums(pass->words[i]);
        sum += word.bytes;
        within += word.within;
        weighted_sum += (uint64_t)offset * word.bytes;
    }
    stream->sum = (stream->sum + sum) % ADLER_MODULUS;
    stream->weighted_sum = (stream->weighted_sum + weighted_sum + within) % ADLER_MODULUS;
    stream->position = pass->ends[pass->count];
}

// A value and the gap before it nearly always fit one put().
HOT static Cursor put_pass(Cursor cursor, const Pass *pass, bool floats) {
    for (size_t i = 0, count = pass->count; i < count; i++) {
        uint32_t word = pass->words[i];
        Code value = table.symbols[word & 255], high = {0, 0}, gap = table.gaps[pass->rests[i]];
        if (floats) {
            value = then(value, table.symbols[word >> 8 & 255]);
            high = then(table.symbols[word >> 16 & 255], table.symbols[word >> 24]);
        }
        uint64_t bits = value.bits | (uint64_t)high.bits << value.count;
        uint32_t value_count = value.count + high.count;
        uint32_t gap_count = gap.count + pass->matches[i] * LONGEST_MATCH_BITS;
        if (__builtin_expect(gap_count + value_count <= MAX_PUT_BITS, 1)) {
            put(&cursor, gap.bits | bits << gap_count, gap_count + value_count);
        } else {
            put_gap(&cursor, gap, pass->matches[i]);
            put(&cursor, bits, value_count);
        }
    }
    return cursor;
}

HOT static void collect(Pass *restrict pass, uint32_t size, uint32_t base, const uint32_t *indices,
                        const float *values, size_t stride, size_t count) {
    uint32_t zeros = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t word;
        memcpy(&word, &values[i * stride], sizeof word);
        pass->words[i] = word;
        pass->ends[i + 1] = (base + indices[i] + 1) * size;
        zeros += word == 0;
    }
    for (size_t i = 0; size == 1 && i < count; i++)
        pass->words[i] = (uint32_t)(int32_t)values[i * stride];
    pass->count = zeros ? 0 : count;
    for (size_t i = 0; zeros && i < count; i++) { // a zero costs nothing as part of a gap
        uint32_t word = pass->words[pass->count] = pass->words[i];
        pass->ends[pass->count + 1] = pass->ends[i + 1];
        pass->count += word != 0;
    }
}

bool sparse_deflate_put(SparseDeflate *stream, uint64_t base, const uint32_t *indices,
                        const float *values, size_t stride, size_t count, Error *err) {
    for (size_t i = 0; i < count; i += VALUES_A_PASS) {
        Pass pass;
        pass.ends[0] = (uint32_t)stream->position;
        collect(&pass, (uint32_t)stream->element_bytes, (uint32_t)base, indices + i,
                values + i * stride, stride, MIN(count - i, VALUES_A_PASS));
        Cursor cursor;
        TRY(open_cursor(&cursor, stream, pass.count, pass.ends[pass.count], err));
        measure(&pass, stream);
        close_cursor(stream, put_pass(cursor, &pass, stream->element_bytes > 1));
    }
    return true;
}

bool sparse_deflate_end(SparseDeflate *stream, Error *err) {
    Cursor cursor;
    TRY(open_cursor(&cursor, stream, 1, stream->size, err));
    uint32_t zeros = (uint32_t)(stream->size - stream->position), matches = longest_matches(zeros);
    put_gap(&cursor, table.gaps[zeros - matches * LONGEST_MATCH], matches);
    put(&cursor, table.symbols[END_OF_BLOCK].bits, table.symbols[END_OF_BLOCK].count);
    put(&cursor, 0, -cursor.count & 7);
    put(&cursor, adler_trailer(stream->size, stream->sum, stream->weighted_sum), 32);
    close_cursor(stream, cursor);
    return true;
}
