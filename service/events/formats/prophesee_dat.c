// Prophesee DAT: a header, a byte each for the kind and the size of a record, then records of a
// 32-bit time and a 32-bit address.
#include "service/events/formats.h"
#include "service/events/formats/prophesee_header.h"
#include "service/events/formats/records.h"

enum { RECORD_BYTES = 8, KIND_2D = 0, KIND_CD = 12, KIND_TRIGGER = 14 };

INLINE size_t decode(int64_t *previous_us, Event *events, const uint8_t *records, size_t count,
                     int x_bits, int y_bits, uint32_t on_mask) {
    const uint32_t x_mask = (1U << x_bits) - 1, y_mask = (1U << y_bits) - 1;
    int64_t t_us = *previous_us;
    Quad changed = {};
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        Quad a = LOAD(Quad, records + RECORD_BYTES * i);
        Quad b = LOAD(Quad, records + RECORD_BYTES * (i + 2));
        Quad counter_us = __builtin_shufflevector(a, b, 0, 2, 4, 6);
        Quad address = __builtin_shufflevector(a, b, 1, 3, 5, 7);
        changed |= counter_us ^ (uint32_t)t_us;
        events_store4(events + i, t_us, counter_us, address & x_mask, address >> x_bits & y_mask,
                      address >> (x_bits + y_bits) & on_mask);
    }
    // The counter can have wrapped only if its top bit changed. Then go over them all again.
    if ((changed[0] | changed[1] | changed[2] | changed[3]) >> 31)
        i = 0;
    if (i > 0)
        t_us = events[i - 1].t_us;
    for (; i < count; i++) {
        uint32_t counter_us = LOAD(uint32_t, records + RECORD_BYTES * i);
        uint32_t address = LOAD(uint32_t, records + RECORD_BYTES * i + 4);
        t_us = counter_unwrap32(t_us, counter_us);
        events[i] =
            (Event){t_us, (uint16_t)(address & x_mask), (uint16_t)(address >> x_bits & y_mask),
                    address >> (x_bits + y_bits) & on_mask};
    }
    *previous_us = t_us;
    return count;
}

static size_t decode_version1(void *state, Event *events, const uint8_t *records, size_t count) {
    return decode(state, events, records, count, 9, 8, 1);
}

static size_t decode_version2(void *state, Event *events, const uint8_t *records, size_t count) {
    return decode(state, events, records, count, 14, 14, 15);
}

static Match probe(Bytes head, const char *) {
    return prophesee_header_parse(head).is_dat ? MATCH_SIGNATURE : MATCH_NO;
}

static bool read_record_kind(Source *source, Error *err) {
    Bytes bytes;
    TRY(source_peek(source, &bytes, 2, err));
    if (bytes.size < 2)
        FAIL(err, ERR_NO_EVENTS, "the file holds a header and no events");
    unsigned kind = bytes.data[0], size = bytes.data[1];
    if (kind == KIND_TRIGGER)
        FAIL(err, ERR_NO_EVENTS, "the DAT file holds trigger signals and no events of pixels");
    if ((kind != KIND_2D && kind != KIND_CD) || size != RECORD_BYTES)
        FAIL(err, ERR_UNREADABLE,
             "the DAT file holds records of type %u and %u bytes; events have type %d or %d and %d "
             "bytes",
             kind, size, KIND_2D, KIND_CD, RECORD_BYTES);
    source_consume(source, 2);
    return true;
}

static bool read_dat(const Reading *reading, Error *err) {
    PropheseeHeader header;
    TRY(prophesee_header_read(&header, reading, err));
    if (header.bytes > 0)
        TRY(read_record_kind(reading->source, err));
    bool old = header.version == 0 || header.version == 1;
    RecordCodec codec = {RECORD_BYTES, old ? decode_version1 : decode_version2, nullptr};
    return records_read(reading, &codec, &(int64_t){}, err);
}

const Format format_dat = {"dat", probe, read_dat};
