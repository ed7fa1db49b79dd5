// iniVation AEDAT 4: a signature, a size-prefixed FlatBuffer as the header, packets, and a table of
// the packets, which we do not need. A packet is an i32 stream id, an i32 size, and a size-prefixed
// FlatBuffer that may be compressed as one LZ4 or zstd frame.
#include <inttypes.h>

#include "common/ordered.h"
#include "service/events/formats.h"
#include "service/events/formats/aedat4_streams.h"
#include "service/events/formats/aedat4_unpacker.h"
#include "service/events/formats/flatbuffer.h"
#include "service/events/formats/records.h"

#define SIGNATURE "#!AER-DAT4.0\r\n"

enum { HEADER_COMPRESSION, HEADER_TABLE_POSITION, HEADER_XML }; // the header's fields
enum {
    SIZE_PREFIX = 4,
    PACKET_HEADER_BYTES = 8,
    RECORD_BYTES = 16,
    MAX_HEADER_BYTES = 1 << 24,
    WHOLE_PACKET_BYTES = 1 << 24, // a packet up to this size is used only if all of it is there
    // A packet of any size is unpacked through this much memory.
    WINDOW_BYTES = BUFFER_SIZE(1 << 18),
    // Threads take batches of about this many bytes of the file,
    BATCH_BYTES = BUFFER_SIZE(1 << 17),
    BATCHED_PACKET_BYTES = BUFFER_SIZE(1 << 21), // in packets of at most this many,
    BATCH_UNPACKED_BYTES = BUFFER_SIZE(1 << 22), // and unpack at most this many
};

typedef struct {
    Source *source;
    Sink *sink;
    uint32_t compression;
    int64_t table_position; // where the packets end; -1 in a file that was never closed
    Aedat4Streams streams;
    int64_t wanted_id;
    Unpacker unpacker;
    // The current packet.
    uint64_t position, packed_left;
    const uint8_t *held; // its bytes that are left, if they come from a batch and not the source
    bool frame_ended, cut;
    size_t unpacked; // bytes in the window
    uint8_t window[WINDOW_BYTES];
} Reader;

static void reader_free(Reader *reader) {
    unpacker_release(&reader->unpacker);
    free(reader);
}
DEFINE_AUTO(Reader, reader_free)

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
    reader->compression = compression ? LOAD(uint32_t, header.data + compression) : AEDAT4_PLAIN;
    reader->table_position = table ? LOAD(int64_t, header.data + table) : -1;
    TRY(aedat4_streams_parse(&reader->streams, (Bytes){header.data + xml, xml_size}, err));
    source_consume(reader->source, start + size);
    return unpacker_start(&reader->unpacker, reader->compression, err);
}

static bool refuse_packet(const Reader *reader, const char *why, Error *err) {
    FAIL(err, ERR_UNREADABLE, "the AEDAT 4 packet at byte %" PRIu64 " is damaged: %s",
         reader->position, why);
}

// Drops the window's first `used` bytes, and fills it until the packet or the file ends.
static bool slide_window(Reader *reader, size_t used, Error *err) {
    reader->unpacked -= used;
    memmove(reader->window, reader->window + used, reader->unpacked);
    while (reader->unpacked < WINDOW_BYTES && !reader->frame_ended && !reader->cut) {
        Bytes packed = {reader->held, reader->packed_left};
        TRY(reader->held || source_peek(reader->source, &packed, 1, err));
        packed.size = MIN(packed.size, reader->packed_left);
        Unpacked step = unpacker_step(&reader->unpacker, reader->window + reader->unpacked,
                                      WINDOW_BYTES - reader->unpacked, packed, reader->packed_left);
        if (step.damage)
            return refuse_packet(reader, step.damage, err);
        if (reader->held)
            reader->held += step.taken;
        else
            source_consume(reader->source, step.taken);
        reader->packed_left -= step.taken;
        reader->unpacked += step.made;
        reader->frame_ended = step.frame_ended;
        if (step.taken == 0 && step.made == 0 && !step.frame_ended) {
            if (reader->packed_left == 0)
                return refuse_packet(reader, "its compressed data stops short", err);
            reader->cut = true;
        }
    }
    return true;
}

// A record is i64 t, i16 x, i16 y, a byte of polarity and three of padding: an Event, but for
// those. A negative coordinate reads as one beyond any sensor.
static size_t decode(void *, Event *events, const uint8_t *records, size_t count) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        Quad event = LOAD(Quad, records + RECORD_BYTES * i) & (Quad){~0U, ~0U, ~0U, 0xff};
        memcpy(&events[i], &event, sizeof event);
    }
    return count;
}

// Where an unpacked packet's records start, and how many it declares.
static bool find_records(size_t *at, size_t *count, const uint8_t *packet, size_t size) {
    TRY(size >= SIZE_PREFIX);
    Bytes buffer = {packet + SIZE_PREFIX, MIN(size, WINDOW_BYTES) - SIZE_PREFIX};
    TRY(flatbuffer_vector(at, count, buffer, "EVTS", 0));
    *at += SIZE_PREFIX;
    return true;
}

static bool read_events(Reader *reader, Error *err) {
    static const RecordCodec codec = {RECORD_BYTES, decode, nullptr};
    reader->frame_ended = false;
    TRY(slide_window(reader, reader->unpacked, err));
    size_t at, count;
    if (!find_records(&at, &count, reader->window, reader->unpacked))
        return refuse_packet(reader, "it is not a list of events", err);
    for (; count > 0; at = 0) {
        size_t n = MIN(count, (reader->unpacked - at) / RECORD_BYTES);
        if (n == 0 && at == 0)
            return reader->cut || refuse_packet(reader, "it has fewer events than it says", err);
        TRY(records_decode(reader->sink, &codec, nullptr, reader->window + at, n, err));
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

// What is wrong with the packet that has this header, or null.
static const char *packet_damage(const Reader *reader, Bytes head) {
    int64_t size = LOAD(int32_t, head.data + 4);
    int64_t end = (int64_t)source_offset(reader->source) + PACKET_HEADER_BYTES + size;
    if (!has_stream(&reader->streams, LOAD(int32_t, head.data)))
        return "the header lists no such stream";
    if (size <= 0 || (reader->table_position > 0 && end > reader->table_position))
        return "its size is impossible";
    return nullptr;
}

static bool read_packet(Reader *reader, Bytes head, Error *err) {
    int32_t id = LOAD(int32_t, head.data), size = LOAD(int32_t, head.data + 4);
    const char *damage = packet_damage(reader, head);
    if (damage)
        return refuse_packet(reader, damage, err);
    source_consume(reader->source, PACKET_HEADER_BYTES);
    reader->packed_left = (uint64_t)size;
    if (id == reader->wanted_id) {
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

typedef struct {
    uint64_t position;
    size_t size;
} Packet;

// Threads unpack a batch up to its first packet that is damaged or too large. They report nothing,
// and leave the rest to read_events().
typedef struct {
    ARRAY(Packet) packets;
    ARRAY(uint8_t) packed; // one packet after another
    ARRAY(Event) events;
    size_t done_packets, done_bytes;
} Batch;

typedef struct {
    Unpacker unpacker;
    ARRAY(uint8_t) unpacked;
} Workspace;

static void release_batch(void *item) {
    Batch *batch = item;
    free(batch->packets.items);
    free(batch->packed.items);
    free(batch->events.items);
}

static void release_workspace(void *scratch) {
    Workspace *workspace = scratch;
    unpacker_release(&workspace->unpacker);
    free(workspace->unpacked.items);
}

static bool suits_batch(const Reader *reader, Bytes head) {
    return head.size >= PACKET_HEADER_BYTES && !packet_damage(reader, head) &&
           LOAD(int32_t, head.data + 4) <= BATCHED_PACKET_BYTES;
}

static bool plan_batch(void *context, void *item, bool *done, Error *err) {
    const Reader *reader = context;
    Batch *batch = item;
    batch->packets.count = batch->packed.count = 0;
    uint64_t start = source_offset(reader->source), position = start;
    for (; position - start < BATCH_BYTES; position = source_offset(reader->source)) {
        Bytes bytes;
        TRY(source_peek(reader->source, &bytes, PACKET_HEADER_BYTES, err));
        if (!suits_batch(reader, bytes))
            break;
        size_t size = LOAD(uint32_t, bytes.data + 4);
        TRY(source_peek(reader->source, &bytes, PACKET_HEADER_BYTES + size, err));
        if (bytes.size < PACKET_HEADER_BYTES + size)
            break;
        if (LOAD(int32_t, bytes.data) == reader->wanted_id) {
            TRY(PUSH(batch->packets, ((Packet){position, size}), err) &&
                RESERVE(batch->packed, batch->packed.count + size, err));
            memcpy(batch->packed.items + batch->packed.count, bytes.data + PACKET_HEADER_BYTES,
                   size);
            batch->packed.count += size;
        }
        source_consume(reader->source, PACKET_HEADER_BYTES + size);
    }
    *done = position == start;
    return true;
}

static bool unpack_batch(void *context, void *item, void *scratch, Error *err) {
    const Reader *reader = context;
    Batch *batch = item;
    Workspace *workspace = scratch;
    TRY(unpacker_start(&workspace->unpacker, reader->compression, err) &&
        RESERVE(workspace->unpacked, BATCH_UNPACKED_BYTES, err));
    uint8_t *unpacked = workspace->unpacked.items;
    batch->events.count = batch->done_packets = batch->done_bytes = 0;
    for (size_t room = BATCH_UNPACKED_BYTES; batch->done_packets < batch->packets.count;) {
        Bytes packed = {batch->packed.items + batch->done_bytes,
                        batch->packets.items[batch->done_packets].size};
        Unpacked step = unpacker_step(&workspace->unpacker, unpacked, room, packed, packed.size);
        size_t at, count;
        if (step.damage || !step.frame_ended || !find_records(&at, &count, unpacked, step.made) ||
            count > (step.made - at) / RECORD_BYTES)
            break;
        TRY(RESERVE(batch->events, batch->events.count + count + 1, err)); // so never null
        batch->events.count +=
            decode(nullptr, batch->events.items + batch->events.count, unpacked + at, count);
        batch->done_packets++;
        batch->done_bytes += packed.size;
        room -= step.made;
    }
    return true;
}

static bool commit_batch(void *context, void *item, Error *err) {
    Reader *reader = context;
    Batch *batch = item;
    TRY(sink_write(reader->sink, batch->events.items, batch->events.count, err));
    for (size_t i = batch->done_packets, at = batch->done_bytes; i < batch->packets.count; i++) {
        reader->position = batch->packets.items[i].position;
        reader->packed_left = batch->packets.items[i].size;
        reader->held = batch->packed.items + at;
        at += reader->packed_left;
        TRY(read_events(reader, err));
    }
    reader->held = nullptr;
    return true;
}

// Reads on until a packet is cut short or suits no batch.
static bool read_batches(Reader *reader, int threads, Error *err) {
    Stages stages = {.context = reader,
                     .item_size = sizeof(Batch),
                     .scratch_size = sizeof(Workspace),
                     .release_item = release_batch,
                     .release_scratch = release_workspace,
                     .plan = plan_batch,
                     .work = unpack_batch,
                     .commit = commit_batch};
    return ordered_run(&stages, threads, err);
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
    reader->wanted_id = stream->id;
    for (uint64_t serial_start = 0; !reader->cut;) {
        Bytes head;
        reader->position = source_offset(reader->source);
        TRY(source_peek(reader->source, &head, PACKET_HEADER_BYTES, err));
        if ((int64_t)reader->position == reader->table_position ||
            (head.size == 0 && reader->table_position <= 0))
            return true;
        reader->cut = head.size < PACKET_HEADER_BYTES;
        if (reader->compression != AEDAT4_PLAIN &&
            reader->position - serial_start >= SERIAL_BYTES && suits_batch(reader, head)) {
            TRY(read_batches(reader, reading_threads(reading), err));
            serial_start = source_offset(reader->source);
        } else if (!reader->cut) {
            TRY(read_packet(reader, head, err));
        }
    }
    sink_warn(reader->sink,
              "the file is truncated: it ends in the packet that starts at byte %" PRIu64,
              reader->position);
    return true;
}

static Match probe(Bytes head, const char *) {
    return bytes_start_with(head, "#!AER-DAT4") ? MATCH_SIGNATURE : MATCH_NO;
}

const Format format_aedat4 = {"aedat4", probe, read_aedat4};
