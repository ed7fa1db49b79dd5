// What the formats made of fixed-size records share.
#pragma once

#include "service/events/reader.h"

enum { MAX_EVENTS_PER_RECORD = 12 };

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
// Decodes the rest of the source. Bytes after the last whole record get a warning and stay unread.
bool records_read(const Reading *reading, const RecordCodec *codec, void *state, Error *err);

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
