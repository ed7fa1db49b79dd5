// Decoders for the word streams of Prophesee's sensors, apart from any container. Events come out
// in the stream's order, and the state carries over from one call to the next.
#pragma once

#include "service/events/formats/records.h"

// The state of any of the codecs. It starts zeroed.
typedef struct {
    bool low_wraps;      // the caller sets it if EVT3's TIME_LOW must stand in for TIME_HIGH
    bool halves_swapped; // the caller sets it for EVT2.1 in its "legacy" order
    bool timed, located; // a TIME_HIGH has come; so has an EVT3 row
    int64_t t_us;        // as far as the time words have told it, with its wraps
    uint32_t high_word, y, vector_x, vector_on;
    uint64_t words, unknown_words, early_events;
} EvtState;

extern const RecordCodec evt2_codec, evt21_codec, evt3_codec;

// Sets `halves_swapped` from the first words of an EVT2.1 stream.
bool evt21_find_order(EvtState *state, Bytes words, Error *err);

// Whether an EVT3 stream is past its first words, and needs no stand-in for TIME_HIGH.
static inline bool evt3_is_under_way(const EvtState *state) {
    return state->timed && state->located && !state->low_wraps;
}

// Takes the state of a stream that is under way past `count` words, in a fraction of the time that
// decoding them takes. It counts nothing.
void evt3_skim(EvtState *state, const uint8_t *words, size_t count);

// Warns of what the decoder passed over, once the stream has ended.
void evt_report(const EvtState *state, Sink *sink);
