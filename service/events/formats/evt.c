#include "service/events/formats/evt.h"

#include <inttypes.h>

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
static size_t evt2_decode(void *opaque, Event *events, const uint8_t *words, size_t count) {
    EvtState *state = opaque;
    size_t i = 0, n = 0;
    for (; !state->timed && i < count; i++) {
        uint32_t type = LOAD(uint32_t, words + 4 * i) >> 28;
        if ((state->timed = type == EVT2_TIME_HIGH))
            break;
        state->early_events += type <= EVT2_CD_ON;
    }
    int64_t high_us = state->high_us;
    for (; i < count; i++) {
        uint32_t word = LOAD(uint32_t, words + 4 * i), type = word >> 28;
        if (type <= EVT2_CD_ON)
            events[n++] =
                (Event){high_us + (word >> 22 & 63), word >> 11 & 0x7ff, word & 0x7ff, type};
        else if (type == EVT2_TIME_HIGH)
            high_us = unwrap_high(high_us, (int64_t)(word & 0xfffffff) << 6, 34);
        else
            state->unknown_words += !(EVT2_OTHER >> type & 1);
    }
    state->high_us = high_us;
    state->words += count;
    return n;
}

// Words of 4 bits of type and 12 of payload each set a part of the state or emit events from it.
static size_t evt3_decode_words(EvtState *state, Event *events, const uint8_t *words,
                                size_t count) {
    EvtState s = *state;
    size_t n = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t word = LOAD(uint16_t, words + 2 * i), type = word >> 12, payload = word & 0xfff;
        // The three commonest types come in no order that a branch could predict.
        s.y = type == EVT3_ADDR_Y ? payload & 0x7ff : s.y;
        s.low_us = type == EVT3_TIME_LOW ? payload : s.low_us;
        events[n] = (Event){s.high_us + s.low_us, payload & 0x7ff, (uint16_t)s.y, payload >> 11};
        n += type == EVT3_ADDR_X;
        if ((1 << EVT3_ADDR_Y | 1 << EVT3_ADDR_X | 1 << EVT3_TIME_LOW) >> type & 1)
            continue;
        if (type == EVT3_VECT_BASE_X) {
            s.vector_x = payload & 0x7ff;
            s.vector_on = payload >> 11;
        } else if (type == EVT3_VECT_12 || type == EVT3_VECT_8) {
            uint32_t span = type == EVT3_VECT_12 ? 12 : 8;
            for (uint32_t bits = payload & ((1U << span) - 1); bits; bits &= bits - 1)
                events[n++] = (Event){s.high_us + s.low_us,
                                      (uint16_t)(s.vector_x + (uint32_t)__builtin_ctz(bits)),
                                      (uint16_t)s.y, s.vector_on};
            s.vector_x = MIN(s.vector_x + span, INT16_MAX); // never wraps back onto the sensor
        } else if (type == EVT3_TIME_HIGH) {
            int64_t high_us = unwrap_high(s.high_us, (int64_t)payload << 12, 24);
            s.low_us = high_us == s.high_us && s.timed ? s.low_us : 0;
            s.high_us = high_us;
            s.timed = true;
        } else {
            s.unknown_words += !(EVT3_OTHER >> type & 1);
        }
    }
    *state = s;
    return n;
}

static size_t evt3_decode(void *opaque, Event *events, const uint8_t *words, size_t count) {
    EvtState *state = opaque;
    state->words += count;
    for (; count > 0 && !(state->timed && state->located); count--, words += 2) {
        state->early_events += evt3_decode_words(state, events, words, 1);
        state->located |= LOAD(uint16_t, words) >> 12 == EVT3_ADDR_Y;
    }
    return evt3_decode_words(state, events, words, count);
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
const RecordCodec evt3_codec = {2, evt3_decode, check_words};

void evt_report(const EvtState *state, Sink *sink) {
    if (state->unknown_words > 0)
        sink_warn(sink, "skipped words of an unknown type: %" PRIu64, state->unknown_words);
    if (state->early_events > 0)
        sink_warn(sink,
                  "dropped events from before the first TIME_HIGH word, or the first row: %" PRIu64,
                  state->early_events);
}
