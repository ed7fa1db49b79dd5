// iniVation AEDAT 4: a signature, a size-prefixed FlatBuffer as the header, packets, and a table of
// the packets, which we do not need. A packet is an i32 stream id, an i32 size, and a size-prefixed
// FlatBuffer that may be compressed as one LZ4 or zstd frame.
#include <inttypes.h>
#include <lz4frame.h>
#include <zstd.h>

#include "common/buffers.h"
#include "service/events/formats.h"
#include "service/events/formats/aedat4_streams.h"
#include "service/events/formats/flatbuffer.h"
#include "service/events/formats/records.h"

#define SIGNATURE "#!AER-DAT4.0\r\n"

enum { HEADER_COMPRESSION, HEADER_TABLE_POSITION, HEADER_XML }; // the header's fields
enum { PLAIN, LZ4, LZ4_HIGH, ZSTD, ZSTD_HIGH };
enum {
    SIZE_PREFIX = 4,
    PACKET_HEADER_BYTES = 8,
    RECORD_BYTES = 16,
    MAX_HEADER_BYTES = 1 << 24,
    WHOLE_PACKET_BYTES = 1 << 24, // a packet up to this size is used only if all of it is there
    // A packet of any size is unpacked through this much memory.
    WINDOW_BYTES = BUFFER_SIZE(1 << 18),
};

typedef struct {
    Source *source;
    Sink *sink;
    uint32_t compression;
    int64_t table_position; // where the packets end; -1 in a file that was never closed
    Aedat4Streams streams;
    LZ4F_dctx *lz4;
    ZSTD_DCtx *zstd;
    // The current packet.
    uint64_t position, packed_left;
    bool frame_ended, cut;
    size_t unpacked; // bytes in the window
    uint8_t window[WINDOW_BYTES];
} Reader;

static void reader_free(Reader *reader) {
    LZ4F_freeDecompressionContext(reader->lz4);
    ZSTD_freeDCtx(reader->zstd);
    free(reader);
}
DEFINE_AUTO(Reader, reader_free)

static bool start_decompressor(Reader *reader, Error *err) {
    if (reader->compression > ZSTD_HIGH)
        FAIL(err, ERR_UNREADABLE, "the AEDAT 4 file has the unknown compression %" PRIu32,
             reader->compression);
    if (reader->compression >= ZSTD)
        reader->zstd = ZSTD_createDCtx();
    else if (reader->compression >= LZ4)
        LZ4F_createDecompressionContext(&reader->lz4, LZ4F_VERSION);
    if (reader->compression != PLAIN && !reader->zstd && !reader->lz4)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

static bool read_header(Reader *reader, Error *err) {
    const size_t start = strlen(SIGNATURE) + SIZE_PREFIX;
    Bytes bytes;
    TRY(source_peek(reader->source, &bytes, start, err));
    if (!bytes_start_with(bytes, SIGNATURE))
        FAIL(err, ERR_UNREADABLE, "the file does not begin as AEDAT 4.0 does");
    size_t size = bytes.size < start ? 0 : LOAD(uint32_t, bytes.data + strlen(SIGNATURE));
    if (size > MAX_HEADER_BYTES)
        FAIL(err, ERR_LIMIT, "the file's header is over the limit of %d bytes", MAX_HEADER_BYTES);
    TRY(source_peek(reader->source, &bytes, start + size, err));
    if (bytes.size < start + size)
        FAIL(err, ERR_NO_EVENTS, "the file ends inside its header, so it holds no events");

    Bytes header = {bytes.data + start, size};
    size_t compression, table, xml, xml_size;
    if (!flatbuffer_field(&compression, header, "IOHE", HEADER_COMPRESSION, 4) ||
        !flatbuffer_field(&table, header, "IOHE", HEADER_TABLE_POSITION, 8) ||
        !flatbuffer_vector(&xml, &xml_size, header, "IOHE", HEADER_XML) || xml_size > size - xml)
        FAIL(err, ERR_UNREADABLE, "the AEDAT 4 header is damaged");
    reader->compression = compression ? LOAD(uint32_t, header.data + compression) : PLAIN;
    reader->table_position = table ? LOAD(int64_t, header.data + table) : -1;
    TRY(aedat4_streams_parse(&reader->streams, (Bytes){header.data + xml, xml_size}, err));
    source_consume(reader->source, start + size);
    return start_decompressor(reader, err);
}

static bool refuse_packet(const Reader *reader, const char *why, Error *err) {
    FAIL(err, ERR_UNREADABLE, "the AEDAT 4 packet at byte %" PRIu64 " is damaged: %s",
         reader->position, why);
}

// Unpacks from `packed` into the rest of the window, and says how much of each it used.
static bool unpack(Reader *reader, Bytes packed, size_t *taken, size_t *made, Error *err) {
    uint8_t *out = reader->window + reader->unpacked;
    *taken = packed.size;
    *made = WINDOW_BYTES - reader->unpacked;
    size_t expected; // 0 once the frame is complete
    if (reader->lz4) {
        expected = LZ4F_decompress(reader->lz4, out, made, packed.data, taken, NULL);
        if (LZ4F_isError(expected))
            return refuse_packet(reader, LZ4F_getErrorName(expected), err);
    } else if (reader->zstd) {
        ZSTD_inBuffer input = {packed.data, packed.size, 0};
        ZSTD_outBuffer output = {out, *made, 0};
        expected = ZSTD_decompressStream(reader->zstd, &output, &input);
        if (ZSTD_isError(expected))
            return refuse_packet(reader, ZSTD_getErrorName(expected), err);
        *taken = input.pos;
        *made = output.pos;
    } else {
        *taken = *made = MIN(*taken, *made);
        memcpy(out, packed.data, *made);
        expected = reader->packed_left - *taken;
    }
    reader->frame_ended = expected == 0;
    return true;
}

// Drops the window's first `used` bytes, and fills it until the packet or the file ends.
static bool slide_window(Reader *reader, size_t used, Error *err) {
    reader->unpacked -= used;
    memmove(reader->window, reader->window + used, reader->unpacked);
    while (reader->unpacked < WINDOW_BYTES && !reader->frame_ended && !reader->cut) {
        Bytes packed;
        size_t taken, made;
        TRY(source_peek(reader->source, &packed, 1, err));
        packed.size = MIN(packed.size, reader->packed_left);
        TRY(unpack(reader, packed, &taken, &made, err));
        source_consume(reader->source, taken);
        reader->packed_left -= taken;
        reader->unpacked += made;
        if (taken == 0 && made == 0 && !reader->frame_ended) {
            if (reader->packed_left == 0)
                return refuse_packet(reader, "its compressed data stops short", err);
            reader->cut = true;
        }
    }
    return true;
}

// A record is i64 t, i16 x, i16 y, a byte of polarity and three of padding: an Event, but for
// those. A negative coordinate reads as one beyond any sensor.
static size_t decode(void *state, Event *events, const uint8_t *records, size_t count) {
    (void)state;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        Quad event = LOAD(Quad, records + RECORD_BYTES * i) & (Quad){~0U, ~0U, ~0U, 0xff};
        memcpy(&events[i], &event, sizeof event);
    }
    return count;
}

static bool read_events(Reader *reader, Error *err) {
    static const RecordCodec codec = {RECORD_BYTES, decode, NULL};
    reader->frame_ended = false;
    TRY(slide_window(reader, reader->unpacked, err));
    size_t at, count;
    if (reader->unpacked < SIZE_PREFIX ||
        !flatbuffer_vector(&at, &count,
                           (Bytes){reader->window + SIZE_PREFIX, reader->unpacked - SIZE_PREFIX},
                           "EVTS", 0))
        return refuse_packet(reader, "it is not a list of events", err);
    for (at += SIZE_PREFIX; count > 0; at = 0) {
        size_t n = MIN(count, (reader->unpacked - at) / RECORD_BYTES);
        if (n == 0 && at == 0)
            return reader->cut || refuse_packet(reader, "it has fewer events than it says", err);
        TRY(records_decode(reader->sink, &codec, NULL, reader->window + at, n, err));
        TRY(slide_window(reader, at + n * RECORD_BYTES, err));
        count -= n;
    }
    while (!reader->frame_ended && !reader->cut) // a checksum may follow
        TRY(slide_window(reader, reader->unpacked, err));
    return true;
}

static bool has_stream(const Aedat4Streams *streams, int32_t id) {
    for (size_t i = 0; i < streams->count; i++)
        if (streams->items[i].id == id)
            return true;
    return false;
}

static bool read_packet(Reader *reader, Bytes head, int64_t wanted_id, Error *err) {
    int32_t id = LOAD(int32_t, head.data), size = LOAD(int32_t, head.data + 4);
    if (!has_stream(&reader->streams, id))
        return refuse_packet(reader, "the header lists no such stream", err);
    if (size <= 0 ||
        (reader->table_position > 0 &&
         (int64_t)reader->position + PACKET_HEADER_BYTES + size > reader->table_position))
        return refuse_packet(reader, "its size is impossible", err);
    source_consume(reader->source, PACKET_HEADER_BYTES);
    reader->packed_left = (uint64_t)size;
    if (id == wanted_id) {
        Bytes bytes;
        size_t needed = MIN((size_t)size, WHOLE_PACKET_BYTES);
        TRY(source_peek(reader->source, &bytes, needed, err));
        if (bytes.size >= needed)
            TRY(read_events(reader, err));
    }
    TRY(source_skip(reader->source, &reader->packed_left, err));
    reader->cut = reader->packed_left > 0;
    return true;
}

static bool read_aedat4(const Reading *reading, Error *err) {
    AUTO(reader_free) Reader *reader = NEW(Reader, err);
    TRY(reader);
    reader->source = reading->source;
    reader->sink = reading->sink;
    TRY(read_header(reader, err));
    const Aedat4Stream *stream =
        aedat4_streams_choose(&reader->streams, reading->options->stream, err);
    TRY(stream);
    sink_set_size(reader->sink, stream->width, stream->height);
    while (!reader->cut) {
        Bytes head;
        reader->position = source_offset(reader->source);
        TRY(source_peek(reader->source, &head, PACKET_HEADER_BYTES, err));
        if ((int64_t)reader->position == reader->table_position ||
            (head.size == 0 && reader->table_position <= 0))
            return true;
        reader->cut = head.size < PACKET_HEADER_BYTES;
        if (!reader->cut)
            TRY(read_packet(reader, head, stream->id, err));
    }
    sink_warn(reader->sink,
              "the file is truncated: it ends in the packet that starts at byte %" PRIu64,
              reader->position);
    return true;
}

static Match probe(Bytes head, const char *name) {
    (void)name;
    return bytes_start_with(head, "#!AER-DAT4") ? MATCH_SIGNATURE : MATCH_NO;
}

const Format format_aedat4 = {"aedat4", probe, read_aedat4};
