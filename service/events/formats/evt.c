#include "service/events/formats/evt.h"

#include <inttypes.h>

#include "common/clones.h"

// A word's top four bits are its type. *_OTHER has a bit for each type that is well-formed but
// says nothing about pixels: triggers (0xA), OTHERS (0xE) and their CONTINUED words.
enum { EVT2_CD_ON = 1, EVT2_TIME_HIGH = 8, EVT2_OTHER = 1 << 0xA | 1 << 0xE | 1 << 0xF };
enum {
    EVT3_ADDR_Y = 0,
    EVT3_ADDR_X = 2,
    EVT3_VECT_BASE_X = 3,
    EVT3_VECT_12 = 4,
    EVT3_VECT_8 = 5,
    EVT3_TIME_LOW = 6,
    EVT3_TIME_HIGH = 8,
    EVT3_OTHER = EVT2_OTHER | 1 << 7,
};

// A sensor sends TIME_HIGH even when nothing moves, so its wraps go from the very top to the very
// bottom. Converters leave out idle stretches, hence the margin. A longer fall is a clock reset.
static int64_t unwrap_high(int64_t previous_us, int64_t high_us, int time_bits) {
    return counter_unwrap(previous_us, high_us, 1LL << time_bits, 1LL << (time_bits - 4));
}

// CD word: type 4 bits, time 6, x 11, y 11. TIME_HIGH: type 4, the time's upper 28 bits.
HOT static size_t evt2_decode(void *opaque, Event *events, const uint8_t *words, size_t count) {
    EvtState *state = opaque;
    size_t i = 0, n = 0;
    for (; !state->timed && i < count; i++) {
        uint32_t type = LOAD(uint32_t, words + 4 * i) >> 28;
        if ((state->timed = type == EVT2_TIME_HIGH))
            break;
        state->early_events += type <= EVT2_CD_ON;
    }
    int64_t high_us = state->t_us;
    for (; i < count; i++) {
        for (; i + 4 <= count; i += 4, n += 4) {
            const uint8_t *next = words + 4 * i;
            if ((LOAD(uint64_t, next) | LOAD(uint64_t, next + 8)) & 0xe0000000e0000000)
                break; // not four CD words
            Quad quad = LOAD(Quad, next);
            events_store4(events + n, high_us, (quad >> 22 & 63) | (uint32_t)high_us,
                          quad >> 11 & 0x7ff, quad & 0x7ff, quad >> 28);
        }
        if (i == count)
            break;
        uint32_t word = LOAD(uint32_t, words + 4 * i), type = word >> 28;
        if (type <= EVT2_CD_ON)
            events[n++] =
                (Event){high_us + (word >> 22 & 63), word >> 11 & 0x7ff, word & 0x7ff, type};
        else if (type == EVT2_TIME_HIGH)
            high_us = unwrap_high(high_us, (int64_t)(word & 0xfffffff) << 6, 34);
        else
            state->unknown_words += !(EVT2_OTHER >> type & 1);
    }
    state->t_us = high_us;
    state->words += count;
    return n;
}

// An EVT2.1 word is an EVT2 word above a mask, whose bit k is an event at x plus k. The legacy
// order has the mask above.
static inline uint64_t evt21_word(const uint8_t *bytes, bool halves_swapped) {
    uint64_t word = LOAD(uint64_t, bytes);
    return halves_swapped ? word << 32 | word >> 32 : word;
}

static size_t evt21_decode(void *opaque, Event *events, const uint8_t *words, size_t count) {
    EvtState *state = opaque;
    Event *out = events;
    for (size_t i = 0; i < count; i++) {
        uint64_t both = evt21_word(words + 8 * i, state->halves_swapped);
        uint32_t word = both >> 32, type = word >> 28, mask = (uint32_t)both;
        if (type <= EVT2_CD_ON && state->timed) {
            int64_t t_us = state->t_us + (word >> 22 & 63);
            for (; mask; mask &= mask - 1)
                *out++ =
                    (Event){t_us, (uint16_t)((word >> 11 & 0x7ff) + (uint32_t)__builtin_ctz(mask)),
                            word & 0x7ff, type};
        } else if (type <= EVT2_CD_ON) {
            state->early_events += (uint64_t)__builtin_popcount(mask);
        } else if (type == EVT2_TIME_HIGH) {
            state->t_us = unwrap_high(state->t_us, (int64_t)(word & 0xfffffff) << 6, 34);
            state->timed = true;
        } else {
            state->unknown_words += !(EVT2_OTHER >> type & 1);
        }
    }
    state->words += count;
    return (size_t)(out - events);
}

// In the wrong order a mask passes for a TIME_HIGH only if its top bits are 1000, and then the
// other half is all but never empty, as a true one's is. A true CD word's x is a multiple of 32.
static size_t evt21_fit(Bytes words, bool halves_swapped) {
    enum { SURE = 64 };
    size_t fit = 0;
    for (size_t at = 0; at + 8 <= words.size; at += 8) {
        uint64_t word = evt21_word(words.data + at, halves_swapped);
        if (word >> 60 == EVT2_TIME_HIGH)
            fit += (uint32_t)word == 0 ? SURE : 0;
        else
            fit += word >> 60 <= EVT2_CD_ON && (word >> 43 & 31) == 0 && (uint32_t)word != 0;
    }
    return fit;
}

bool evt21_find_order(EvtState *state, Bytes words, Error *err) {
    size_t usual = evt21_fit(words, false), legacy = evt21_fit(words, true);
    if (MAX(usual, legacy) < words.size / 8 / 2)
        FAIL(err, ERR_UNREADABLE,
             "the file's first words are not EVT2.1 in either order, so it is damaged or in "
             "another \"format\"");
    state->halves_swapped = legacy > usual;
    return true;
}

enum { EVT3_LOW_US = 0xfff };

// A vector word's bit k is an event at the vector base plus k. The base then moves on by `span`.
static inline Event *evt3_vector(EvtState *state, Event *out, uint32_t bits, uint32_t span) {
    for (; bits; bits &= bits - 1)
        *out++ = (Event){state->t_us, (uint16_t)(state->vector_x + (uint32_t)__builtin_ctz(bits)),
                         (uint16_t)state->y, state->vector_on};
    state->vector_x = MIN(state->vector_x + span, INT16_MAX); // never wraps back onto the sensor
    return out;
}

// Any word but a row, a single event or a TIME_LOW. Returns the end of the events.
static Event *evt3_rare_word(EvtState *state, Event *out, const uint8_t **next,
                             const uint8_t *end) {
    uint32_t word = LOAD(uint16_t, *next - 2), type = word >> 12, payload = word & 0xfff;
    switch (type) {
    case EVT3_VECT_BASE_X: {
        state->vector_x = payload & 0x7ff;
        state->vector_on = payload >> 11;
        // Sensors send 32 pixels as 12, 12 and 8. One loop over them mispredicts less than three.
        uint64_t three = end - *next >= 6 ? LOAD(uint64_t, *next - 2) >> 16 : 0;
        if ((three & 0xf000f000f000) != 0x500040004000)
            return out;
        *next += 6;
        uint64_t bits = (three & 0xfff) | (three >> 4 & 0xfff000) | (three >> 8 & 0xff000000);
        return evt3_vector(state, out, (uint32_t)bits, 32);
    }
    case EVT3_VECT_12:
        return evt3_vector(state, out, payload, 12);
    case EVT3_VECT_8:
        return evt3_vector(state, out, payload & 0xff, 8);
    case EVT3_TIME_HIGH:
        state->t_us = unwrap_high(state->t_us & ~EVT3_LOW_US, (int64_t)payload << 12, 24);
        state->high_word = word;
        state->timed = true;
        return out;
    default:
        state->unknown_words += !(EVT3_OTHER >> type & 1);
        return out;
    }
}

// Words of 4 bits of type and 12 of payload each set a part of the state or emit events from it.
// The common types come in no order that a branch could predict, so tables choose what they change.
// A TIME_HIGH that repeats the last one changes nothing.
HOT static size_t evt3_decode_words(EvtState *state, Event *events, const uint8_t *next,
                                    size_t count) {
    static const struct {
        int64_t t_mask[16];
        uint32_t y_mask[16], emits[16], common[16];
    } by_type = {.t_mask[EVT3_TIME_LOW] = EVT3_LOW_US,
                 .y_mask[EVT3_ADDR_Y] = 0x7ff,
                 .emits[EVT3_ADDR_X] = sizeof(Event),
                 .common = {[EVT3_ADDR_Y] = ~0U, [EVT3_ADDR_X] = ~0U, [EVT3_TIME_LOW] = ~0U}};
    const uint8_t *end = next + 2 * count;
    Event *out = events;
    while (next < end) {
        int64_t t_us = state->t_us;
        uint32_t y = state->y, high_word = state->high_word, rare = 0;
        for (; next < end && !rare; next += 2) {
            uint64_t word = LOAD(uint16_t, next), type = word >> 12;
            rare = (word ^ high_word) & ~by_type.common[type];
            t_us = (t_us & ~by_type.t_mask[type]) | ((int64_t)word & by_type.t_mask[type]);
            y = (y & ~by_type.y_mask[type]) | (word & by_type.y_mask[type]);
            // x stays where it is, and the polarity goes from bit 11 to bit 32.
            uint64_t pixel = ((word | word << 21) & 0x1000007ff) | y << 16;
            out->t_us = t_us;
            memcpy((char *)out + offsetof(Event, x), &pixel, sizeof pixel);
            out = (Event *)((char *)out + by_type.emits[type]);
        }
        state->t_us = t_us;
        state->y = y;
        if (rare) {
            const uint8_t *after = next;
            out = evt3_rare_word(state, out, &after, end);
            next = after;
        }
    }
    return (size_t)(out - events);
}

static size_t evt3_decode(void *opaque, Event *events, const uint8_t *words, size_t count) {
    EvtState *state = opaque;
    state->words += count;
    size_t n = 0;
    for (; count > 0 && !evt3_is_under_way(state); count--, words += 2) {
        uint32_t type = LOAD(uint16_t, words) >> 12;
        int64_t before_us = state->t_us;
        size_t found = evt3_decode_words(state, events + n, words, 1);
        if (state->timed && state->located)
            n += found;
        else
            state->early_events += found;
        state->located |= type == EVT3_ADDR_Y;
        if (state->low_wraps && type == EVT3_TIME_LOW && state->t_us < before_us)
            state->t_us += EVT3_LOW_US + 1;
    }
    return n + evt3_decode_words(state, events + n, words, count);
}

// The words of the types from `first` to `last`, but for one.
typedef struct {
    uint16_t first, last, except;
} Wanted;

enum { SKIM_WORDS = 64 }; // that are tested at once

INLINE bool is_wanted(const uint8_t *words, size_t at, Wanted wanted) {
    uint16_t word = LOAD(uint16_t, words + 2 * at), type = word >> 12;
    return (type >= wanted.first) & (type <= wanted.last) & (word != wanted.except);
}

INLINE bool any_wanted(const uint8_t *words, size_t at, Wanted wanted) {
    uint16_t any = 0;
    for (size_t i = 0; i < SKIM_WORDS; i++)
        any |= is_wanted(words, at + i, wanted);
    return any;
}

// The index of the first such word in [at, end), or `end`.
HOT static size_t find_first(const uint8_t *words, size_t at, size_t end, Wanted wanted) {
    while (at + SKIM_WORDS <= end && !any_wanted(words, at, wanted))
        at += SKIM_WORDS;
    while (at < end && !is_wanted(words, at, wanted))
        at++;
    return at;
}

static void replay(EvtState *state, const uint8_t *words, size_t at) {
    Event unused[MAX_EVENTS_PER_RECORD];
    evt3_decode_words(state, unused, words + 2 * at, 1);
}

// Replays the last word of that type in [start, end). Returns the index after it, or `start`.
HOT static size_t replay_last(EvtState *state, const uint8_t *words, size_t start, size_t end,
                              uint16_t type) {
    const Wanted wanted = {type, type, UINT16_MAX};
    while (start + SKIM_WORDS <= end && !any_wanted(words, end - SKIM_WORDS, wanted))
        end -= SKIM_WORDS;
    while (end > start && !is_wanted(words, end - 1, wanted))
        end--;
    if (end > start)
        replay(state, words, end - 1);
    return end;
}

// Each new TIME_HIGH may be a wrap, and each vector moves its base on. Of the other words, only the
// last of a type leaves a trace.
void evt3_skim(EvtState *state, const uint8_t *words, size_t count) {
    size_t at, after_high = 0;
    Wanted high = {EVT3_TIME_HIGH, EVT3_TIME_HIGH, (uint16_t)state->high_word};
    while ((at = find_first(words, after_high, count, high)) < count) {
        replay(state, words, at);
        high.except = (uint16_t)state->high_word;
        after_high = at + 1;
    }
    replay_last(state, words, after_high, count, EVT3_TIME_LOW);
    replay_last(state, words, 0, count, EVT3_ADDR_Y);
    const Wanted vector = {EVT3_VECT_12, EVT3_VECT_8, UINT16_MAX};
    at = replay_last(state, words, 0, count, EVT3_VECT_BASE_X);
    while ((at = find_first(words, at, count, vector)) < count)
        replay(state, words, at++);
}

// Of random words, 10 in 16 have no EVT2 type and 5 in 16 no EVT3 type.
static bool check_words(const void *opaque, Error *err) {
    const EvtState *state = opaque;
    if (state->unknown_words > 1 + state->words / 8)
        FAIL(err, ERR_UNREADABLE,
             "%" PRIu64 " of the first %" PRIu64
             " words have an unknown type, so the file is damaged or in another \"format\"",
             state->unknown_words, state->words);
    return true;
}

const RecordCodec evt2_codec = {4, evt2_decode, check_words};
const RecordCodec evt21_codec = {8, evt21_decode, check_words};
const RecordCodec evt3_codec = {2, evt3_decode, check_words};

void evt_report(const EvtState *state, Sink *sink) {
    if (state->unknown_words > 0)
        sink_warn(sink, "skipped words of an unknown type: %" PRIu64, state->unknown_words);
    if (state->early_events > 0)
        sink_warn(sink,
                  "dropped events from before the first TIME_HIGH word, or the first row: %" PRIu64,
                  state->early_events);
}
