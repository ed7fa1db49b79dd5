// A record is a length-prefixed list of fields and length-prefixed data. A chunk's data is more
// records, as they are or as one LZ4 frame or bzip2 stream. The index at the end is not needed.
#include "service/events/formats/rosbag_records.h"

#include <bzlib.h>
#include <inttypes.h>
#include <limits.h>
#include <lz4frame.h>
#include <stdio.h>

#define FIRST_LINE BAG_SIGNATURE "2.0\n"

enum { OP_BAG_HEADER = 3, OP_CHUNK = 5 };
enum { LENGTH_BYTES = 4, UNPACK_BYTES = BUFFER_SIZE(1 << 17) };

typedef enum { UNPACKED, LZ4, BZIP2 } Packing;

struct Bag {
    Source *source;
    uint64_t position, index_position;
    size_t left_bytes;
    bool cut;
    // The compressed chunk that is open, if any.
    Packing packing;
    LZ4F_dctx *lz4;
    bz_stream bzip2;
    uint64_t packed_left; // UINT64_MAX in a chunk that the recorder never closed
    bool chunk_ended;
    size_t start, end; // the window's unread bytes
    uint8_t window[BAG_MAX_PEEK_BYTES + UNPACK_BYTES + SOURCE_PADDING];
};

Bag *bag_open(Source *source, Error *err) {
    Bytes head;
    TRY(source_peek(source, &head, strlen(FIRST_LINE), err));
    if (!bytes_start_with(head, FIRST_LINE))
        FAIL(err, ERR_UNREADABLE, "the file does not begin as a ROS 1 bag of version 2.0 does");
    source_consume(source, strlen(FIRST_LINE));
    Bag *bag = NEW(Bag, err);
    TRY(bag);
    bag->source = source;
    return bag;
}

void bag_close(Bag *bag) {
    if (!bag)
        return;
    LZ4F_freeDecompressionContext(bag->lz4);
    BZ2_bzDecompressEnd(&bag->bzip2);
    free(bag);
}

bool bag_refuse(const Bag *bag, const char *why, Error *err) {
    FAIL(err, ERR_UNREADABLE, "the bag's record at byte %" PRIu64 " is damaged: %s", bag->position,
         why);
}

Bytes bag_field(Bytes fields, const char *name) {
    const size_t name_bytes = strlen(name);
    for (size_t at = 0; at + LENGTH_BYTES <= fields.size;) {
        Bytes field = {fields.data + at + LENGTH_BYTES, LOAD(uint32_t, fields.data + at)};
        at += LENGTH_BYTES + field.size;
        if (at <= fields.size && field.size > name_bytes && field.data[name_bytes] == '=' &&
            bytes_start_with(field, name))
            return (Bytes){field.data + name_bytes + 1, field.size - name_bytes - 1};
    }
    return (Bytes){};
}

// Adds up to UNPACK_BYTES to the window, or finds that the chunk or the file has ended.
static bool unpack(Bag *bag, Error *err) {
    Bytes packed;
    TRY(source_peek(bag->source, &packed, 1, err));
    size_t taken = MIN(MIN(packed.size, bag->packed_left), UINT_MAX), made = UNPACK_BYTES;
    uint8_t *out = bag->window + bag->end;
    if (bag->packing == LZ4) {
        size_t expected = LZ4F_decompress(bag->lz4, out, &made, packed.data, &taken, nullptr);
        if (LZ4F_isError(expected))
            return bag_refuse(bag, LZ4F_getErrorName(expected), err);
        bag->chunk_ended = expected == 0;
    } else {
        bz_stream *stream = &bag->bzip2;
        stream->next_in = (char *)(uintptr_t)packed.data; // NOLINT: bzlib lacks the const
        stream->avail_in = (unsigned)taken;
        stream->next_out = (char *)out;
        stream->avail_out = UNPACK_BYTES;
        int status = BZ2_bzDecompress(stream);
        if (status != BZ_OK && status != BZ_STREAM_END)
            return bag_refuse(bag, "its bzip2 data is invalid", err);
        bag->chunk_ended = status == BZ_STREAM_END;
        taken -= stream->avail_in;
        made -= stream->avail_out;
    }
    source_consume(bag->source, taken);
    bag->packed_left -= bag->packed_left == UINT64_MAX ? 0 : taken;
    bag->end += made;
    if (taken == 0 && made == 0 && !bag->chunk_ended) {
        if (bag->packed_left == 0)
            return bag_refuse(bag, "its compressed data stops short", err);
        bag->cut = true;
    }
    return true;
}

// At least `wanted` bytes, unless the open chunk or the file ends first.
static bool peek(Bag *bag, Bytes *bytes, size_t wanted, Error *err) {
    if (bag->packing == UNPACKED)
        return source_peek(bag->source, bytes, wanted, err);
    if (bag->end - bag->start < wanted) {
        memmove(bag->window, bag->window + bag->start, bag->end - bag->start);
        bag->end -= bag->start;
        bag->start = 0;
        while (bag->end < wanted && !bag->chunk_ended && !bag->cut)
            TRY(unpack(bag, err));
    }
    *bytes = (Bytes){bag->window + bag->start, bag->end - bag->start};
    return true;
}

// The same for bytes that a record needs: if they are missing, the file is cut or damaged.
static bool need(Bag *bag, Bytes *bytes, size_t wanted, Error *err) {
    TRY(peek(bag, bytes, wanted, err));
    if (bytes->size >= wanted)
        return true;
    if (bag->packing != UNPACKED && bag->chunk_ended)
        return bag_refuse(bag, "the chunk ends inside a record", err);
    bag->cut = true;
    return true;
}

static void consume(Bag *bag, size_t count) {
    if (bag->packing == UNPACKED)
        source_consume(bag->source, count);
    else
        bag->start += count;
}

bool bag_peek(Bag *bag, Bytes *bytes, size_t wanted, Error *err) {
    TRY(need(bag, bytes, MIN(MIN(wanted, BAG_MAX_PEEK_BYTES), bag->left_bytes), err));
    bytes->size = MIN(bytes->size, bag->left_bytes);
    return true;
}

void bag_consume(Bag *bag, size_t count) {
    consume(bag, count);
    bag->left_bytes -= count;
}

size_t bag_left_bytes(const Bag *bag) {
    return bag->left_bytes;
}

bool bag_is_cut(const Bag *bag) {
    return bag->cut;
}

// The recorder writes a chunk's length last, so in a bag that was never closed it may be 0.
static bool open_chunk(Bag *bag, Bytes compression, Error *err) {
    if (bag->packing != UNPACKED)
        return bag_refuse(bag, "a chunk holds another", err);
    bag->packed_left = bag->left_bytes ? bag->left_bytes : UINT64_MAX;
    bag->left_bytes = bag->start = bag->end = 0;
    bag->chunk_ended = false;
    bool ready = true;
    if (bag_text_is(compression, "lz4")) {
        bag->packing = LZ4;
        ready = bag->lz4 || !LZ4F_isError(LZ4F_createDecompressionContext(&bag->lz4, LZ4F_VERSION));
    } else if (bag_text_is(compression, "bz2")) {
        bag->packing = BZIP2;
        BZ2_bzDecompressEnd(&bag->bzip2);
        ready = BZ2_bzDecompressInit(&bag->bzip2, 0, 0) == BZ_OK;
    } else if (!bag_text_is(compression, "none")) {
        return bag_refuse(bag, "the chunk's compression is not one of none, lz4 and bz2", err);
    }
    if (!ready)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

// Moves to where the next record starts, out of a chunk that has none left.
static bool leave_record(Bag *bag, Error *err) {
    Bytes bytes;
    while (bag->left_bytes > 0 && !bag->cut) {
        TRY(bag_peek(bag, &bytes, 1, err));
        bag_consume(bag, bytes.size);
    }
    if (bag->packing != UNPACKED) {
        TRY(peek(bag, &bytes, 1, err));
        if (bytes.size > 0 || bag->cut)
            return true;
        if (bag->packed_left != 0 && bag->packed_left != UINT64_MAX)
            return bag_refuse(bag, "the chunk goes on after its compressed data", err);
        bag->packing = UNPACKED;
    }
    if (!bag->cut)
        bag->position = source_offset(bag->source);
    return true;
}

// Fills the record if it is a message or a connection.
static bool take_fields(Bag *bag, BagRecord *record, Bytes fields, Error *err) {
    Bytes op = bag_field(fields, "op");
    if (op.size != 1 || *op.data < BAG_MESSAGE || *op.data > BAG_CONNECTION)
        return bag_refuse(bag, "it is of no known kind", err);
    if (*op.data == OP_CHUNK)
        return open_chunk(bag, bag_field(fields, "compression"), err);
    if (*op.data == OP_BAG_HEADER) {
        Bytes index = bag_field(fields, "index_pos");
        bag->index_position = index.size == sizeof(uint64_t) ? LOAD(uint64_t, index.data) : 0;
        if (bag_field(fields, "encryptor").size > 0)
            FAIL(err, ERR_UNREADABLE, "the bag is encrypted; decrypt it with `rosbag decrypt`");
    }
    if (*op.data != BAG_MESSAGE && *op.data != BAG_CONNECTION)
        return true;
    Bytes connection = bag_field(fields, "conn");
    if (connection.size != sizeof record->connection)
        return bag_refuse(bag, "it has no connection number", err);
    record->kind = *op.data;
    record->connection = LOAD(uint32_t, connection.data);
    if (record->kind == BAG_CONNECTION) {
        Bytes topic = bag_field(fields, "topic");
        snprintf(record->topic, sizeof record->topic, "%.*s", (int)topic.size,
                 topic.data ? (const char *)topic.data : "");
    }
    return true;
}

bool bag_next(Bag *bag, BagRecord *record, Error *err) {
    for (record->kind = BAG_END; record->kind == BAG_END;) {
        Bytes bytes;
        TRY(leave_record(bag, err) && peek(bag, &bytes, 1, err));
        if (bytes.size == 0 || bag->cut) {
            bag->cut |= bag->position < bag->index_position;
            return true;
        }
        TRY(need(bag, &bytes, LENGTH_BYTES, err));
        size_t field_bytes = bag->cut ? 0 : LOAD(uint32_t, bytes.data);
        size_t head_bytes = LENGTH_BYTES + field_bytes + LENGTH_BYTES;
        if (head_bytes > BAG_MAX_PEEK_BYTES)
            return bag_refuse(bag, "its header is impossibly long", err);
        TRY(need(bag, &bytes, head_bytes, err));
        if (bag->cut)
            return true;
        consume(bag, head_bytes);
        bag->left_bytes = LOAD(uint32_t, bytes.data + LENGTH_BYTES + field_bytes);
        TRY(take_fields(bag, record, (Bytes){bytes.data + LENGTH_BYTES, field_bytes}, err));
    }
    return true;
}
