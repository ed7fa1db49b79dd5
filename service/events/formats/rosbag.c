// ROS 1 bags. Both kinds of event message are a std_msgs/Header, the height and the width, and last
// an array: of events in an EventArray, of encoded bytes in an EventPacket.
#include <inttypes.h>
#include <stdio.h>

#include "service/events/formats.h"
#include "service/events/formats/evt.h"
#include "service/events/formats/rosbag_records.h"

enum { MAX_CONNECTIONS = 1 << 16, MAX_EVENT_TOPICS = 64, MAX_PREAMBLE_BYTES = 4096 };
enum { ARRAY_EVENT_BYTES = 13, MONO_EVENT_BYTES = 8 };

// A checksum covers a message's fields and not its package, so it also finds a renamed copy.
static const struct {
    const char *field, *value;
    bool is_packet;
} message_types[] = {
    {"md5sum", "5e8beee5a6c107e504c2e78903c224b8", false},
    {"md5sum", "8a6101b351a64529ac77bd8b71074e52", true},
    {"type", "dvs_msgs/EventArray", false},
    {"type", "prophesee_event_msgs/EventArray", false},
    {"type", "event_camera_msgs/EventPacket", true},
};

typedef struct {
    char name[256];
} Topic;

typedef struct {
    bool declared, is_packet;
    uint8_t topic; // its place in `topics`, from 1; 0 if it carries no events
} Connection;

// What comes before a message's array.
typedef struct {
    uint32_t width, height;
    uint64_t base_ns;
    const RecordCodec *codec; // Null if the message holds triggers
    size_t bytes;
} Preamble;

typedef struct {
    const Reading *reading;
    Bag *bag;
    Topic topics[MAX_EVENT_TOPICS];
    size_t topic_count;
    const Topic *chosen;
    Preamble first; // of the chosen topic's messages
    EvtState evt3;
    Connection connections[MAX_CONNECTIONS];
} Reader;

static int64_t nearest_us(uint64_t ns) {
    return (int64_t)(ns / 1000 + (ns % 1000 >= 500));
}

// 16 bits each of x and y, 32 each of seconds and nanoseconds, and a byte of polarity.
static size_t decode_array(void *, Event *events, const uint8_t *record, size_t count) {
    for (size_t i = 0; i < count; i++, record += ARRAY_EVENT_BYTES)
        events[i] =
            (Event){LOAD(uint32_t, record + 4) * 1000000LL + nearest_us(LOAD(uint32_t, record + 8)),
                    LOAD(uint16_t, record), LOAD(uint16_t, record + 2), record[12]};
    return count;
}

// From the top: the polarity, 15 bits of y, 16 of x, and 32 of nanoseconds after the state's base.
static size_t decode_mono(void *state, Event *events, const uint8_t *records, size_t count) {
    const uint64_t base_ns = *(const uint64_t *)state;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = LOAD(uint64_t, records + MONO_EVENT_BYTES * i);
        events[i] = (Event){nearest_us(base_ns + (uint32_t)word), (uint16_t)(word >> 32),
                            word >> 48 & 0x7fff, word >> 63};
    }
    return count;
}

static const RecordCodec array_codec = {ARRAY_EVENT_BYTES, decode_array, nullptr};
static const RecordCodec mono_codec = {MONO_EVENT_BYTES, decode_mono, nullptr};

static bool add_topic(Reader *reader, Connection *connection, const char *name, Error *err) {
    size_t at = 0;
    while (at < reader->topic_count && strcmp(reader->topics[at].name, name) != 0)
        at++;
    if (at == MAX_EVENT_TOPICS)
        FAIL(err, ERR_LIMIT, "the bag has over %d event topics, which is the limit",
             MAX_EVENT_TOPICS);
    if (at == reader->topic_count)
        snprintf(reader->topics[reader->topic_count++].name, sizeof(Topic), "%s", name);
    connection->topic = (uint8_t)(at + 1);
    return true;
}

static bool read_connection(Reader *reader, Connection *connection, const char *topic, Error *err) {
    Bytes fields;
    TRY(bag_peek(reader->bag, &fields, BAG_MAX_PEEK_BYTES, err));
    connection->declared = true;
    for (size_t i = 0; i < COUNT_OF(message_types); i++) {
        if (bag_text_is(bag_field(fields, message_types[i].field), message_types[i].value)) {
            connection->is_packet = message_types[i].is_packet;
            return add_topic(reader, connection, topic, err);
        }
    }
    return true;
}

// Adds "set stream=a or stream=b" to the error that has just been set.
static bool offer_topics(const Reader *reader, Error *err) {
    for (size_t i = 0; i < reader->topic_count; i++) {
        size_t used = strlen(err->detail);
        snprintf(err->detail + used, sizeof err->detail - used, "%s stream=%s", i ? " or" : "; set",
                 reader->topics[i].name);
    }
    return false;
}

static bool is_wanted(const Topic *topic, const char *wanted) {
    return !wanted || strcmp(topic->name + (*topic->name == '/'), wanted + (*wanted == '/')) == 0;
}

// A message's fields in order. Past the end of `bytes` they are empty, and `at` goes on.
typedef struct {
    Bytes bytes;
    size_t at;
} Cursor;

static Bytes take_bytes(Cursor *cursor, size_t count) {
    cursor->at += count;
    return cursor->at <= cursor->bytes.size
               ? (Bytes){cursor->bytes.data + cursor->at - count, count}
               : (Bytes){cursor->bytes.data, 0};
}

static uint64_t take_number(Cursor *cursor, size_t size) {
    uint64_t number = 0;
    Bytes bytes = take_bytes(cursor, size);
    memcpy(&number, bytes.data, bytes.size);
    return number;
}

static Bytes take_string(Cursor *cursor) {
    return take_bytes(cursor, take_number(cursor, 4));
}

// Leaves `codec` null if the message has no events to read.
static bool parse_preamble(Preamble *preamble, Bag *bag, bool is_packet, Error *err) {
    Cursor cursor = {.at = 12}; // after the header's sequence number and stamp
    TRY(bag_peek(bag, &cursor.bytes, MAX_PREAMBLE_BYTES, err));
    take_string(&cursor); // frame_id
    *preamble = (Preamble){.height = (uint32_t)take_number(&cursor, 4)};
    preamble->width = (uint32_t)take_number(&cursor, 4);
    Bytes encoding = {};
    bool big_endian = false;
    if (is_packet) {
        take_bytes(&cursor, 8); // seq
        preamble->base_ns = take_number(&cursor, 8);
        encoding = take_string(&cursor);
        big_endian = take_number(&cursor, 1);
    }
    uint64_t array_bytes = take_number(&cursor, 4) * (is_packet ? 1 : ARRAY_EVENT_BYTES);
    preamble->bytes = cursor.at;
    if (cursor.at > cursor.bytes.size && bag_is_cut(bag))
        return true;
    if (cursor.at > cursor.bytes.size || cursor.at + array_bytes != bag_left_bytes(bag))
        return bag_refuse(bag, "an event message's length does not fit its fields", err);
    if (array_bytes == 0 || bag_text_is(encoding, "trigger"))
        return true;
    preamble->codec = !is_packet                      ? &array_codec
                      : bag_text_is(encoding, "evt3") ? &evt3_codec
                      : bag_text_is(encoding, "mono") ? &mono_codec
                                                      : nullptr;
    if (!preamble->codec || big_endian)
        FAIL(err, ERR_UNREADABLE,
             "the bag's events are in the %sencoding \"%.*s\", and only little-endian evt3 and "
             "mono can be read",
             big_endian ? "big-endian " : "", (int)MIN(encoding.size, 80),
             (const char *)encoding.data);
    if (array_bytes % preamble->codec->record_bytes != 0)
        return bag_refuse(bag, "an event message ends inside a word", err);
    return true;
}

// The first message with events chooses the topic and gives the size. The others must agree.
static bool admit_message(Reader *reader, const Topic *topic, const Preamble *preamble,
                          Error *err) {
    const ImportOptions *options = reader->reading->options;
    if (!reader->chosen) {
        reader->chosen = topic;
        reader->first = *preamble;
        sink_set_size(reader->reading->sink, preamble->width, preamble->height);
    }
    if (topic != reader->chosen) {
        error_set(err, ERR_AMBIGUOUS, "the bag has several event topics");
        return offer_topics(reader, err);
    }
    if ((preamble->width != reader->first.width && options->width == FIELD_UNSET) ||
        (preamble->height != reader->first.height && options->height == FIELD_UNSET))
        FAIL(err, ERR_AMBIGUOUS,
             "the messages of %s state two sensor sizes; set \"width\" and \"height\"",
             topic->name);
    return true;
}

static bool read_message(Reader *reader, const Connection *connection, Error *err) {
    if (!connection->declared)
        return bag_refuse(reader->bag, "a message comes before its connection", err);
    const Topic *topic = connection->topic ? &reader->topics[connection->topic - 1] : nullptr;
    if (!topic || !is_wanted(topic, reader->reading->options->stream))
        return true;
    Preamble preamble;
    TRY(parse_preamble(&preamble, reader->bag, connection->is_packet, err));
    const RecordCodec *codec = preamble.codec;
    if (!codec)
        return true;
    TRY(admit_message(reader, topic, &preamble, err));
    bag_consume(reader->bag, preamble.bytes);
    void *state = codec == &evt3_codec ? (void *)&reader->evt3 : &preamble.base_ns;
    for (size_t count = 1; count > 0 && bag_left_bytes(reader->bag) > 0;) {
        Bytes bytes;
        TRY(bag_peek(reader->bag, &bytes, codec->record_bytes, err));
        count = bytes.size / codec->record_bytes;
        TRY(records_decode(reader->reading->sink, codec, state, bytes.data, count, err));
        bag_consume(reader->bag, count * codec->record_bytes);
    }
    return true;
}

static bool finish(Reader *reader, Error *err) {
    const char *wanted = reader->reading->options->stream;
    if (reader->topic_count == 0 && !bag_is_cut(reader->bag))
        FAIL(err, ERR_NO_EVENTS,
             "the bag holds no events: none of its topics is an EventArray or an EventPacket");
    if (!reader->chosen && wanted && reader->topic_count > 0) {
        error_set(err, ERR_INVALID, "the bag has no events on the topic \"%.80s\"", wanted);
        return offer_topics(reader, err);
    }
    evt_report(&reader->evt3, reader->reading->sink);
    if (bag_is_cut(reader->bag))
        sink_warn(reader->reading->sink, "the bag is truncated: read it as far as it goes");
    return true;
}

static bool read_rosbag(const Reading *reading, Error *err) {
    AUTO(bag_close) Bag *bag = bag_open(reading->source, err);
    TRY(bag);
    AUTO(free) Reader *reader = NEW(Reader, err);
    TRY(reader);
    reader->reading = reading;
    reader->bag = bag;
    for (;;) {
        BagRecord record;
        TRY(bag_next(bag, &record, err));
        if (record.kind == BAG_END)
            return finish(reader, err);
        if (record.connection >= MAX_CONNECTIONS)
            FAIL(err, ERR_LIMIT, "the bag numbers a connection %" PRIu32 ", and the limit is %d",
                 record.connection, MAX_CONNECTIONS - 1);
        Connection *connection = &reader->connections[record.connection];
        TRY(record.kind == BAG_MESSAGE ? read_message(reader, connection, err)
                                       : read_connection(reader, connection, record.topic, err));
    }
}

static Match probe(Bytes head, const char *) {
    return bytes_start_with(head, BAG_SIGNATURE) ? MATCH_SIGNATURE : MATCH_NO;
}

const Format format_rosbag = {"rosbag", probe, read_rosbag};
