// A chunk is a word with the count and two flags, the times, and then the rest in one of three
// ways: y, x and p packed; runs of y, with x and p packed; or runs of y, masks of x, and runs of p.
#include "service/events/formats/ecf.h"

#include <string.h>

#include "common/memory.h"

enum { PACKS_XP = 1, PACKS_YXP = 2, COUNT_SHIFT = 2, COORDINATE_MASK = 2047 };

typedef struct {
    const uint8_t *at, *end;
    bool bad; // a read went past the end, or a run past the last event
} Input;

static inline uint64_t take(Input *input, size_t bytes) {
    uint64_t value = 0;
    if ((size_t)(input->end - input->at) < bytes) {
        input->bad = true;
        return 0;
    }
    memcpy(&value, input->at, bytes);
    input->at += bytes;
    return value;
}

// The length of a run. A field of all ones says that the length follows, in two bytes.
static size_t take_run(Input *input, size_t field, size_t all_ones, size_t left) {
    size_t length = field == all_ones ? take(input, 2) : field;
    input->bad |= length > left;
    return input->bad ? 0 : length;
}

// A byte is a step of time and a run's length, a nibble each. Bytes whose upper nibble is 15 spell
// a longer step with their lower ones, least significant first.
static void decode_times(Input *input, EcfEvent *event, const EcfEvent *end) {
    uint64_t t_us = take(input, 8);
    unsigned shift = 0;
    while (event < end && !input->bad) {
        uint64_t byte = take(input, 1), upper = byte >> 4, lower = byte & 15;
        if (upper == 15) {
            input->bad |= shift >= 64;
            t_us += lower << (shift & 63);
            shift += 4;
            continue;
        }
        shift = 0;
        t_us += upper;
        for (size_t run = take_run(input, lower, 15, (size_t)(end - event)); run; run--)
            *event++ = (EcfEvent){.t_us = (int64_t)t_us};
    }
}

static void decode_y_runs(Input *input, EcfEvent *event, const EcfEvent *end) {
    while (event < end && !input->bad) {
        uint64_t word = take(input, 2);
        for (size_t run = take_run(input, word & 31, 31, (size_t)(end - event)); run; run--)
            event++->y = (uint16_t)(word >> 5);
    }
}

static void decode_p_runs(Input *input, EcfEvent *event, const EcfEvent *end) {
    while (event < end && !input->bad) {
        uint64_t byte = take(input, 1);
        for (size_t run = take_run(input, byte & 127, 127, (size_t)(end - event)); run; run--)
            event++->p = (int16_t)(byte >> 7);
    }
}

// A word is an x, and five bits for the five columns after it. The encoder may set bits for
// events beyond the last.
static void decode_x_masks(Input *input, EcfEvent *event, const EcfEvent *end) {
    while (event < end && !input->bad) {
        uint64_t word = take(input, 2), mask = (word & 31) | 32;
        for (unsigned step = 0; step <= 5 && event < end; step++)
            if (mask & 32U >> step)
                event++->x = (uint16_t)((word >> 5) + step);
    }
}

// Four values share three words: of 2 bytes for x and p, or of 4 bytes with y. Each word has
// the rest of one value in its upper bits, and the low bits of the next below.
static inline void decode_packed(Input *input, EcfEvent *event, const EcfEvent *end, bool with_y) {
    size_t word_bytes = with_y ? 4 : 2, quarter = 2 * word_bytes;
    while (event < end && !input->bad) {
        uint64_t values[4] = {};
        for (size_t i = 0; i < 3; i++) {
            uint64_t word = take(input, word_bytes);
            size_t low_bits = (i + 1) * quarter;
            values[i] |= word >> low_bits << (i * quarter);
            values[i + 1] = word & ((1U << low_bits) - 1);
        }
        for (size_t i = 0; i < COUNT_OF(values) && event < end; i++, event++) {
            event->p = (int16_t)(values[i] & 1);
            event->x = values[i] >> 1 & COORDINATE_MASK;
            if (with_y)
                event->y = values[i] >> 12 & COORDINATE_MASK;
        }
    }
}

bool ecf_decode(EcfEvent *events, size_t *count, size_t capacity, const uint8_t *chunk,
                size_t size) {
    Input input = {chunk, chunk + size, false};
    uint64_t head = take(&input, 4);
    *count = head >> COUNT_SHIFT;
    if (*count > capacity)
        return false;
    const EcfEvent *end = events + *count;
    decode_times(&input, events, end);
    if (head & PACKS_YXP) {
        decode_packed(&input, events, end, true);
        return !input.bad;
    }
    decode_y_runs(&input, events, end);
    if (head & PACKS_XP) {
        decode_packed(&input, events, end, false);
    } else {
        decode_x_masks(&input, events, end);
        decode_p_runs(&input, events, end);
    }
    return !input.bad;
}
