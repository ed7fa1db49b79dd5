// The records of a ROS 1 bag, one after another, with its chunks opened on the way. No record is
// ever held whole, so memory does not depend on the size of a chunk or a message.
#pragma once

#include "common/buffers.h"
#include "service/events/reader.h"

#define BAG_SIGNATURE "#ROSBAG V"

enum { BAG_END = 0, BAG_MESSAGE = 2, BAG_CONNECTION = 7 }; // the last two as the file has them
enum { BAG_MAX_PEEK_BYTES = BUFFER_SIZE(1 << 20) };

typedef struct {
    int kind;
    uint32_t connection;
    char topic[256]; // of a connection
} BagRecord;

typedef struct Bag Bag;

Bag *bag_open(Source *source, Error *err);
void bag_close(Bag *bag);
DEFINE_AUTO(Bag, bag_close)

// Passes over the rest of this record, and moves to the next message or connection.
bool bag_next(Bag *bag, BagRecord *record, Error *err);
// How much of the record's data is unread.
size_t bag_left_bytes(const Bag *bag);
// As source_peek(), within the record's data, for up to BAG_MAX_PEEK_BYTES.
bool bag_peek(Bag *bag, Bytes *bytes, size_t wanted, Error *err);
void bag_consume(Bag *bag, size_t count);
// Whether the file has ended too soon.
bool bag_is_cut(const Bag *bag);
// Fails, giving the position of the current record or of its chunk.
bool bag_refuse(const Bag *bag, const char *why, Error *err);

// The value in a list of length-prefixed "name=value" fields. Its data is null if there is none.
Bytes bag_field(Bytes fields, const char *name);

static inline bool bag_text_is(Bytes value, const char *text) {
    return value.size == strlen(text) && bytes_start_with(value, text);
}
