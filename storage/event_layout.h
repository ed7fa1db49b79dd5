// The layout, little-endian throughout:
//
//   header   48 bytes  "EVLSTM", u16 version, u64 counts of events, blocks, clips, labels, text
//   events    8 each   u32 x | y << 16 | on << 31, then u32 microseconds since its block's start
//   blocks   16 each   u64 number of its first event, i64 time of that event
//   clips    48 each   u64 first, events, on_events; i64 t_first_us, t_last_us; u32 width, height
//   labels   48 each   u64 clip; u64 name, class, split as offsets into the text, 0 for none;
//                      i64 t_start_us, t_end_us
//   text      1 each   an empty string, then the labels' strings, each ended by a NUL
//
// A block runs up to the next one. It lies in one clip, holds 1 to BLOCK_EVENTS events, and ends
// early where a time would not fit, so that a gap of any length costs one more block. The header
// is written last: a file that was never finished has none.
#pragma once

#include "common/buffers.h"
#include "storage/event_file.h"

#define WHAT "the event file"
#define MAGIC "EVLSTM"

enum {
    VERSION = 1,
    BLOCK_EVENTS = 1 << 16,
    // Both stay in the L2 cache between the system call and the loop.
    WRITE_RECORDS = BUFFER_SIZE(1 << 15),
    READ_RECORDS = BUFFER_SIZE(1 << 13),
    WRITEBACK_BYTES = 1 << 22,
};

typedef struct {
    char magic[6];
    uint16_t version;
    uint64_t events, blocks, clips, labels, text_bytes;
} Header;

typedef struct {
    uint64_t clip, name, class_name, split;
    int64_t t_start_us, t_end_us;
} StoredLabel;

typedef struct {
    uint32_t address, offset_us;
} Record;

typedef struct {
    uint64_t first;
    int64_t t_us;
} Block;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(Header) == 48 &&
                  sizeof(EventClip) == 48 && sizeof(Event) == 16,
              "these structs are stored as they are in memory");

struct EventFile {
    int fd;
    Header header;
    Block *blocks; // and one more, whose `first` is the number of events
    EventClip *clips;
    StoredLabel *labels;
    char *text; // and one more NUL
};

static inline uint64_t record_offset(uint64_t number) {
    return sizeof(Header) + number * sizeof(Record);
}
