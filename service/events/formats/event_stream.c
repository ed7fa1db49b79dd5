// Event Stream 2 (.es): a header, then for each event a byte with the time since the last and the
// polarity, and 16 bits each of x and of y from the bottom. Single bytes between them add time.
#include "service/events/formats.h"
#include "service/events/formats/records.h"

#define SIGNATURE "Event Stream"

enum { MAJOR_AT = 12, TYPE_AT = 15, WIDTH_AT = 16, HEIGHT_AT = 18, HEADER_BYTES = 20 };
enum { TYPE_DVS = 1, TYPE_ATIS = 2 };
enum { EVENT_BYTES = 5, BATCH_EVENTS = 1024 };

typedef struct {
    bool is_atis;
    uint32_t height;
    int64_t t_us;
} Decoder;

// Decodes a batch at most, and takes the bytes that it used off `bytes`. An ATIS stream has one
// more flag than a DVS stream: its lowest bit marks an exposure measurement, which is no event.
static size_t decode(Decoder *decoder, Event *events, Bytes *bytes) {
    const bool is_atis = decoder->is_atis;
    const uint32_t height = decoder->height, first_filler = is_atis ? 0xfc : 0xfe;
    const uint32_t overflow_us = is_atis ? 63 : 127, filler_mask = is_atis ? 3 : 1;
    const uint8_t *next = bytes->data, *end = next + bytes->size;
    int64_t t_us = decoder->t_us;
    size_t n = 0;
    while (next < end && n < BATCH_EVENTS) {
        uint32_t byte = *next;
        if (byte >= first_filler) {
            t_us += (int64_t)(overflow_us * (byte & filler_mask));
            next++;
            continue;
        }
        if (end - next < EVENT_BYTES)
            break;
        t_us += byte >> is_atis >> 1;
        events[n] = (Event){t_us, LOAD(uint16_t, next + 1),
                            mirrored(LOAD(uint16_t, next + 3), height), byte >> is_atis & 1};
        n += !(byte & is_atis);
        next += EVENT_BYTES;
    }
    decoder->t_us = t_us;
    *bytes = (Bytes){next, (size_t)(end - next)};
    return n;
}

// The version's byte is not text, which keeps a text file with this title apart.
static Match probe(Bytes head, const char *) {
    return bytes_start_with(head, SIGNATURE) && head.size > MAJOR_AT && head.data[MAJOR_AT] < '\t'
               ? MATCH_SIGNATURE
               : MATCH_NO;
}

static bool read_header(Decoder *decoder, const Reading *reading, Error *err) {
    Bytes head;
    TRY(source_peek(reading->source, &head, HEADER_BYTES, err));
    if (probe(head, "") == MATCH_NO)
        FAIL(err, ERR_UNREADABLE, "the file does not begin as Event Stream does");
    if (head.data[MAJOR_AT] != 2)
        FAIL(err, ERR_UNREADABLE, "the file is Event Stream %d, and only version 2 can be read",
             head.data[MAJOR_AT]);
    if (head.size < HEADER_BYTES)
        FAIL(err, ERR_NO_EVENTS, "the file ends inside its header, so it holds no events");
    uint8_t type = head.data[TYPE_AT];
    if (type != TYPE_DVS && type != TYPE_ATIS)
        FAIL(err, ERR_UNREADABLE,
             "the Event Stream file is of type %d (generic, display or colour), and only the DVS "
             "and ATIS types hold changes of brightness",
             type);
    uint16_t width = LOAD(uint16_t, head.data + WIDTH_AT);
    *decoder = (Decoder){type == TYPE_ATIS, LOAD(uint16_t, head.data + HEIGHT_AT), 0};
    if (width == 0 || decoder->height == 0)
        FAIL(err, ERR_UNREADABLE, "the Event Stream header is damaged: its sensor has no pixels");
    sink_set_size(reading->sink, width, decoder->height);
    source_consume(reading->source, HEADER_BYTES);
    return true;
}

static bool read_event_stream(const Reading *reading, Error *err) {
    Decoder decoder;
    TRY(read_header(&decoder, reading, err));
    Bytes rest;
    for (size_t used = 1; used > 0;) {
        Event events[BATCH_EVENTS];
        TRY(source_peek(reading->source, &rest, EVENT_BYTES, err));
        size_t before = rest.size, count = decode(&decoder, events, &rest);
        TRY(sink_write(reading->sink, events, count, err));
        used = before - rest.size;
        source_consume(reading->source, used);
    }
    records_report_cut(reading->sink, rest.size, EVENT_BYTES);
    return true;
}

const Format format_es = {"es", probe, read_event_stream};
