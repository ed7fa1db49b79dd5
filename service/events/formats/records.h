// What the formats made of fixed-size records share.
#pragma once

#include "service/events/reader.h"

enum {
    MAX_EVENTS_PER_RECORD = 32,
    BATCH_RECORDS = 1024, // their events stay in the L1 cache until the sink has them
};

typedef struct {
    size_t record_bytes;
    // Turns `count` records into events and returns how many. `events` has room for
    // MAX_EVENTS_PER_RECORD a record. What one record leaves for the next stays in `state`.
    size_t (*decode)(void *state, Event *events, const uint8_t *records, size_t count);
    // If set, judges the state after each decode(), before the sink sees the events.
    bool (*check)(const void *state, Error *err);
} RecordCodec;

// Decodes `count` records into the sink. A container may call it once for each of its packets.
bool records_decode(Sink *sink, const RecordCodec *codec, void *state, const uint8_t *records,
                    size_t count, Error *err);
// Decodes the source until it ends, or has passed `offset` by less than one peek.
bool records_read_until(const Reading *reading, const RecordCodec *codec, void *state,
                        uint64_t offset, Error *err);
// Decodes the rest of the source. Bytes after the last whole record get a warning and stay unread.
bool records_read(const Reading *reading, const RecordCodec *codec, void *state, Error *err);
// Warns of the `left_bytes` of a last record, unless they are none.
void records_report_cut(Sink *sink, size_t left_bytes, size_t record_bytes);

// A coordinate counted from the other side of a sensor of `size` pixels.
static inline uint16_t mirrored(uint32_t coordinate, uint32_t size) {
    return (uint16_t)MIN(size - 1 - coordinate, UINT16_MAX);
}

typedef uint32_t Quad __attribute__((vector_size(16)));
typedef uint64_t Pair __attribute__((vector_size(16)));

// Writes four events, a lane each, whose times share their upper half with `near_us`.
static inline void events_store4(Event *events, int64_t near_us, Quad t_low, Quad x, Quad y,
                                 Quad on) {
    Quad t_high = (Quad){} + (uint32_t)(near_us >> 32), xy = x | y << 16;
    Pair t01 = (Pair)__builtin_shufflevector(t_low, t_high, 0, 4, 1, 5);
    Pair t23 = (Pair)__builtin_shufflevector(t_low, t_high, 2, 6, 3, 7);
    Pair rest01 = (Pair)__builtin_shufflevector(xy, on, 0, 4, 1, 5);
    Pair rest23 = (Pair)__builtin_shufflevector(xy, on, 2, 6, 3, 7);
    typedef uint64_t Stored __attribute__((vector_size(16), aligned(8), may_alias));
    Stored *out = (Stored *)events;
    out[0] = __builtin_shufflevector(t01, rest01, 0, 2);
    out[1] = __builtin_shufflevector(t01, rest01, 1, 3);
    out[2] = __builtin_shufflevector(t23, rest23, 0, 2);
    out[3] = __builtin_shufflevector(t23, rest23, 1, 3);
}

// The time that a wrapping counter of microseconds stands for, given the time before it (0 at the
// start). `period_us` is a power of two. A fall is a wrap if that makes it a step forward of less
// than `max_gap_us`; any other fall is left for the sink to judge.
static inline int64_t counter_unwrap(int64_t previous_us, int64_t counter_us, int64_t period_us,
                                     int64_t max_gap_us) {
    int64_t step_us = counter_us - (previous_us & (period_us - 1));
    if (step_us + period_us < max_gap_us)
        step_us += period_us;
    else if (previous_us >= period_us && period_us - step_us <= MAX_STEP_BACK_US)
        step_us -= period_us; // a late event from just before the wrap
    return previous_us + step_us;
}

static inline int64_t counter_unwrap32(int64_t previous_us, uint32_t counter_us) {
    return counter_unwrap(previous_us, counter_us, 1LL << 32, 1LL << 31);
}
