// cAER's AEDAT 3.1 and 3.0: a header, then little-endian packets, each of one type of event from
// one source. 3.0 counts y from the bottom.
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "service/events/formats.h"
#include "service/events/formats/aedat_header.h"
#include "service/events/formats/records.h"

typedef struct {
    uint16_t type;
    int16_t source;
    int32_t event_bytes, time_offset, time_overflows;
    int32_t capacity; // in events; in bytes if the packet is compressed
    int32_t count, valid_count;
} Packet;

enum { POLARITY = 1, COMPRESSED = 0x8000, RECORD_BYTES = 8, TIME_OFFSET = 4, TIME_BITS = 31 };

typedef struct {
    const Reading *reading;
    AedatHeader header;
    bool chosen;
    int16_t source;          // the one being read, once chosen
    int16_t other_source;    // the last one that `stream` ruled out
    bool passed_over;        // there is such a source
    uint32_t flipped_height; // 0 if y stays as it is
    uint64_t position, invalid_events;
    int64_t overflow_us;
} Reader;

// A record is 15 bits of x, 15 of y, the polarity and a mark of validity; then the time.
static size_t decode(void *state, Event *events, const uint8_t *records, size_t count) {
    Reader *reader = state;
    const int64_t overflow_us = reader->overflow_us;
    size_t n = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t record = LOAD(uint64_t, records + RECORD_BYTES * i);
        events[n] = (Event){overflow_us + (int64_t)(record >> 32), record >> 17 & 0x7fff,
                            record >> 2 & 0x7fff, record >> 1 & 1};
        n += record & 1;
    }
    for (size_t i = 0; reader->flipped_height && i < n; i++)
        events[i].y = mirrored(events[i].y, reader->flipped_height);
    reader->invalid_events += count - n;
    return n;
}

// Some writers number their only source differently in the header and in the packets.
static const AedatCamera *camera_of(const AedatHeader *header, int16_t source) {
    for (size_t i = 0; i < header->source_count; i++)
        if (header->sources[i].id == source || header->source_count == 1)
            return header->sources[i].width || !header->chip.width ? &header->sources[i]
                                                                   : &header->chip;
    return &header->chip;
}

static bool is_wanted(const Reader *reader, int16_t source) {
    const char *wanted = reader->reading->options->stream;
    if (!wanted)
        return true;
    char id[8];
    snprintf(id, sizeof id, "%d", source);
    return strcmp(wanted, id) == 0 ||
           strcasecmp(wanted, camera_of(&reader->header, source)->name) == 0;
}

static bool choose_source(Reader *reader, int16_t source, Error *err) {
    const AedatCamera *camera = camera_of(&reader->header, source);
    if (reader->chosen)
        FAIL(err, ERR_AMBIGUOUS,
             "the file has several event streams; set stream=%d (%s) or stream=%d (%s)",
             reader->source, camera_of(&reader->header, reader->source)->name, source,
             camera->name);
    reader->chosen = true;
    reader->source = source;
    sink_set_size(reader->reading->sink, camera->width, camera->height);
    if (reader->header.minor_version > 0)
        return true;
    int64_t height = reader->reading->options->height;
    reader->flipped_height = (uint32_t)(height != FIELD_UNSET ? height : camera->height);
    if (reader->flipped_height == 0)
        FAIL(err, ERR_AMBIGUOUS,
             "the file names no known camera, and AEDAT 3.0 counts rows from the bottom; set "
             "\"height\"");
    return true;
}

// Takes what it reads off `*left_bytes`. Stops early where the file does.
static bool read_events(Reader *reader, const Packet *packet, uint64_t *left_bytes, Error *err) {
    static const RecordCodec codec = {RECORD_BYTES, decode, nullptr};
    if (packet->type & COMPRESSED)
        FAIL(err, ERR_UNREADABLE,
             "the file's events are compressed (SerializedTS), and only AEDAT 3 in the RAW format "
             "can be read");
    if (!reader->chosen || reader->source != packet->source)
        TRY(choose_source(reader, packet->source, err));
    reader->overflow_us = (int64_t)packet->time_overflows << TIME_BITS;
    for (size_t left = (size_t)packet->count, n = 1; left > 0 && n > 0; left -= n) {
        Bytes bytes;
        TRY(source_peek(reader->reading->source, &bytes, RECORD_BYTES, err));
        n = MIN(left, bytes.size / RECORD_BYTES);
        TRY(records_decode(reader->reading->sink, &codec, reader, bytes.data, n, err));
        source_consume(reader->reading->source, n * RECORD_BYTES);
        *left_bytes -= n * RECORD_BYTES;
    }
    return true;
}

static bool is_possible(const Packet *packet) {
    TRY(packet->time_offset >= 0 && packet->time_offset < packet->event_bytes);
    TRY(packet->time_overflows >= 0 && packet->count >= 0 && packet->capacity >= 0);
    TRY(packet->type & COMPRESSED || packet->count <= packet->capacity);
    return packet->type != POLARITY ||
           (packet->event_bytes == RECORD_BYTES && packet->time_offset == TIME_OFFSET);
}

static bool read_packet(Reader *reader, const Packet *packet, bool *cut, Error *err) {
    if (!is_possible(packet))
        FAIL(err, ERR_UNREADABLE,
             "the AEDAT 3 packet at byte %" PRIu64 " is damaged: its sizes are impossible",
             reader->position);
    uint64_t left_bytes = (uint64_t)packet->capacity *
                          (packet->type & COMPRESSED ? 1 : (uint64_t)packet->event_bytes);
    if ((packet->type & ~COMPRESSED) == POLARITY && packet->count > 0) {
        if (is_wanted(reader, packet->source)) {
            TRY(read_events(reader, packet, &left_bytes, err));
        } else {
            reader->passed_over = true;
            reader->other_source = packet->source;
        }
    }
    TRY(source_skip(reader->reading->source, &left_bytes, err));
    *cut = left_bytes > 0;
    return true;
}

static bool read_aedat3(const Reading *reading, Error *err) {
    Reader reader = {.reading = reading};
    TRY(aedat_header_read(&reader.header, reading->source, 3, err));
    bool cut = false;
    while (!cut) {
        Bytes head;
        reader.position = source_offset(reading->source);
        TRY(source_peek(reading->source, &head, sizeof(Packet), err));
        if (head.size < sizeof(Packet)) {
            cut = head.size > 0;
            break;
        }
        Packet packet = LOAD(Packet, head.data);
        source_consume(reading->source, sizeof packet);
        TRY(read_packet(&reader, &packet, &cut, err));
    }
    if (!reader.chosen && reader.passed_over)
        FAIL(err, ERR_INVALID, "the file has no event stream \"%.80s\"; it has stream=%d (%s)",
             reading->options->stream, reader.other_source,
             camera_of(&reader.header, reader.other_source)->name);
    if (reader.invalid_events > 0)
        sink_warn(reading->sink, "skipped events marked as invalid: %" PRIu64,
                  reader.invalid_events);
    if (cut)
        sink_warn(reading->sink,
                  "the file is truncated: it ends in the packet that starts at byte %" PRIu64,
                  reader.position);
    return true;
}

static Match probe(Bytes head, const char *) {
    return aedat_header_probe(head, 3);
}

const Format format_aedat3 = {"aedat3", probe, read_aedat3};
