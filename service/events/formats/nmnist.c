// N-MNIST and N-Caltech101 (Orchard et al. 2015): no header, and five bytes an event: x, y, then
// one bit of polarity and 23 of time, big-endian.
#include <ctype.h>
#include <strings.h>

#include "service/events/formats.h"
#include "service/events/formats/records.h"

enum { RECORD_BYTES = 5, OVERFLOW_Y = 240, OVERFLOW_US = 1 << 13 };

// The state is the time that overflow records have added so far.
static size_t decode(void *state, Event *events, const uint8_t *records, size_t count) {
    int64_t overflow_us = *(int64_t *)state;
    size_t n = 0;
    for (const uint8_t *record = records; count-- > 0; record += RECORD_BYTES) {
        uint32_t tail = __builtin_bswap32(LOAD(uint32_t, record + 1));
        if (record[1] == OVERFLOW_Y)
            overflow_us += OVERFLOW_US;
        else
            events[n++] =
                (Event){overflow_us + (tail & 0x7fffff), record[0], record[1], tail >> 23 & 1};
    }
    *(int64_t *)state = overflow_us;
    return n;
}

static bool is_text(Bytes head) {
    for (size_t i = 0; i < head.size; i++)
        TRY(isprint(head.data[i]) || isspace(head.data[i]));
    return true;
}

static bool has_own_extension(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && (strcasecmp(dot, ".bin") == 0 || strcasecmp(dot, ".bs2") == 0);
}

// Any bytes decode, so the evidence is that their times run forward. Other data falls at about
// every second record, or stands still.
static Match probe(Bytes head, const char *name) {
    enum { SAMPLE = 1024, ENOUGH = 16, EARLY_US = 1 << 17 };
    Event events[SAMPLE];
    size_t count = decode(&(int64_t){}, events, head.data, MIN(head.size / RECORD_BYTES, SAMPLE));
    size_t steps_back = 0, falls = 0, repeats = 0;
    for (size_t i = 0; i < count; i++) {
        const Event *before = i > 0 ? &events[i - 1] : &(Event){};
        if (events[i].y > OVERFLOW_Y)
            return MATCH_NO;
        steps_back += events[i].t_us < before->t_us;
        falls += events[i].t_us < before->t_us - MAX_STEP_BACK_US;
        repeats += memcmp(&events[i], before, sizeof(Event)) == 0;
    }
    if (count == 0 || is_text(head) || steps_back > count / 3 || falls > count / ENOUGH ||
        repeats > count / 2)
        return MATCH_NO;
    // A few records run forward by chance, so they must also start early, as the datasets do.
    bool named = has_own_extension(name);
    if (count < ENOUGH && (events[0].t_us >= EARLY_US || (!named && count < 3)))
        return MATCH_NO;
    return named ? MATCH_NAMED : MATCH_PLAUSIBLE;
}

static bool read_nmnist(const Reading *reading, Error *err) {
    static const RecordCodec codec = {RECORD_BYTES, decode, nullptr};
    Bytes rest;
    TRY(records_read(reading, &codec, &(int64_t){}, err));
    TRY(source_peek(reading->source, &rest, 1, err));
    if (rest.size > 0)
        FAIL(err, ERR_UNREADABLE,
             "the file ends inside a 5-byte N-MNIST record, so it is truncated or in another "
             "\"format\"");
    return true;
}

const Format format_nmnist = {"nmnist", probe, read_nmnist};
