// Reads what sparse_deflate.c writes: gaps, which it steps over, and whole elements as literals.
#include <endian.h>
#include <pthread.h>
#include <string.h>

#include "common/clones.h"
#include "storage/sparse_code.h"
#include "storage/sparse_deflate.h"

enum {
    CODE_BITS = 9, // of the longest symbol
    CODE_MASK = (1 << CODE_BITS) - 1,
    PEEK_BITS = 57,
    ELEMENTS_A_PASS = 1024,
};

typedef struct {
    uint8_t bits, extra_bits;
    uint16_t symbol;
} Entry;

static Entry entries[1 << CODE_BITS];   // by the next bits of a stream
static uint16_t match_lengths[SYMBOLS]; // before the extra bits are added

static void build_entries() {
    for (uint32_t symbol = 0; symbol < SYMBOLS; symbol++) {
        uint32_t rank = symbol - END_OF_BLOCK - 1, extra = 0;
        if (symbol > END_OF_BLOCK && symbol < LONGEST_MATCH_SYMBOL) {
            extra = rank < 8 ? 0 : rank / 4 - 1;
            match_lengths[symbol] = (uint16_t)(3 + ((rank - 4 * extra) << extra));
        }
        Code code = sparse_code()->symbols[symbol];
        for (uint32_t bits = code.bits; bits <= CODE_MASK; bits += 1U << code.count)
            entries[bits] = (Entry){(uint8_t)code.count, (uint8_t)extra, (uint16_t)symbol};
    }
}

// At least PEEK_BITS.
INLINE uint64_t peek(const uint8_t *data, uint64_t bit) {
    uint64_t word;
    memcpy(&word, data + bit / 8, sizeof word);
    return le64toh(word) >> bit % 8;
}

bool sparse_deflate_wrote(const SparseStream *stream) {
    const SparseCode *code = sparse_code();
    size_t whole = code->header_bits / 8;
    return stream->size > whole && memcmp(stream->data, code->header, whole) == 0 &&
           (stream->data[whole] & ((1U << code->header_bits % 8) - 1)) == code->header[whole];
}

typedef struct {
    uint64_t bit, position; // in the stream, and in the dense array's bytes
    uint64_t sum, weighted_sum;
    bool ended;
    size_t count;
    uint32_t indices[ELEMENTS_A_PASS], words[ELEMENTS_A_PASS];
} Pass;

// Takes the match whose symbol is `entry`, and any longest ones that follow a longest one.
INLINE void skip_gap(uint64_t *bit, uint64_t *position, uint64_t bits, Entry entry) {
    if (entry.symbol == LONGEST_MATCH_SYMBOL) {
        uint64_t matches = (uint64_t)__builtin_ctzll(bits | 1ULL << PEEK_BITS) / LONGEST_MATCH_BITS;
        matches = MAX(matches, 1);
        *position += matches * LONGEST_MATCH;
        *bit += matches * LONGEST_MATCH_BITS;
        return;
    }
    *position +=
        match_lengths[entry.symbol] + (bits >> entry.bits & ((1U << entry.extra_bits) - 1));
    *bit += entry.bits + entry.extra_bits + 1U;
}

// Nearly every float starts with three literals of the longest code. Betting on that lets its four
// look-ups run side by side. Returns the bits that it takes, or 0 if the bet is lost.
INLINE uint32_t read_float(uint32_t *word, uint64_t bits) {
    Entry a = entries[bits & CODE_MASK], b = entries[bits >> CODE_BITS & CODE_MASK],
          c = entries[bits >> 2 * CODE_BITS & CODE_MASK],
          d = entries[bits >> 3 * CODE_BITS & CODE_MASK];
    TRY(a.bits + b.bits + c.bits == 3 * CODE_BITS && d.symbol < END_OF_BLOCK);
    *word =
        a.symbol | (uint32_t)b.symbol << 8 | (uint32_t)c.symbol << 16 | (uint32_t)d.symbol << 24;
    return 3 * CODE_BITS + d.bits;
}

// Reads on until the pass is full or the block ends. A gap's literal zeros may fall anywhere, but a
// byte that is not zero belongs to an element whose other bytes follow as literals.
HOT static bool read_pass(Pass *restrict pass, const SparseStream *stream) {
    const uint8_t *data = stream->data;
    const uint64_t end_bit = 8 * (uint64_t)stream->size, last = stream->element_bytes - 1;
    const int shift = __builtin_ctzll(stream->element_bytes);
    uint64_t bit = pass->bit, position = pass->position;
    size_t count = 0;
    while (count < ELEMENTS_A_PASS) {
        TRY(bit < end_bit && position <= stream->dense_bytes);
        uint64_t bits = peek(data, bit);
        Entry entry = entries[bits & CODE_MASK];
        uint32_t taken;
        if (entry.bits == CODE_BITS && last && !(position & last) &&
            position < stream->dense_bytes && (taken = read_float(&pass->words[count], bits))) {
            pass->indices[count++] = (uint32_t)(position >> shift);
            position += sizeof(float);
            bit += taken;
            continue;
        }
        if (entry.symbol > END_OF_BLOCK) {
            skip_gap(&bit, &position, bits, entry);
            continue;
        }
        bit += entry.bits;
        if (entry.symbol == END_OF_BLOCK) {
            pass->ended = true;
            break;
        }
        uint32_t word = entry.symbol;
        if (word == 0) {
            position++;
            continue;
        }
        TRY(position < stream->dense_bytes);
        pass->indices[count] = (uint32_t)(position >> shift);
        word <<= 8 * (position & last);
        while (++position & last) {
            bits >>= entry.bits;
            entry = entries[bits & CODE_MASK];
            TRY(entry.symbol < END_OF_BLOCK);
            word |= (uint32_t)entry.symbol << 8 * (position & last);
            bit += entry.bits;
        }
        pass->words[count++] = word;
    }
    pass->bit = bit;
    pass->position = position;
    pass->count = count;
    return true;
}

HOT static void add_to_checksum(Pass *pass, uint32_t element_bytes) {
    uint64_t sum = 0, weighted_sum = 0;
    for (size_t i = 0; i < pass->count; i++) {
        WordSums word = word_sums(pass->words[i]);
        sum += word.bytes;
        weighted_sum += (uint64_t)(pass->indices[i] * element_bytes) * word.bytes + word.within;
    }
    pass->sum += sum;
    pass->weighted_sum += weighted_sum % ADLER_MODULUS;
}

bool sparse_inflate(const SparseStream *stream, SparseVisit *visit, void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_entries);
    Pass pass = {.bit = sparse_code()->header_bits};
    while (!pass.ended) {
        TRY(read_pass(&pass, stream));
        add_to_checksum(&pass, (uint32_t)stream->element_bytes);
        visit(context, pass.indices, pass.words, pass.count);
    }
    uint64_t trailer = (pass.bit + 7) / 8;
    return pass.position == stream->dense_bytes && trailer + 4 == stream->size &&
           (uint32_t)peek(stream->data, 8 * trailer) ==
               adler_trailer(pass.position, pass.sum, pass.weighted_sum);
}
