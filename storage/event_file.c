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
#include "storage/event_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/buffers.h"
#include "common/clones.h"
#include "common/relay.h"
#include "common/text.h"
#include "storage/files.h"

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

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(Header) == 48 &&
                   sizeof(EventClip) == 48 && sizeof(Event) == 16,
               "these structs are stored as they are in memory");

// Returns how many of the events are ON.
HOT_WIDE static uint64_t pack(Record *restrict records, const Event *restrict events, size_t count,
                              int64_t start_us) {
    uint64_t on_events = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t pixel = event_pixel(&events[i]), on = pixel >> 32;
        uint64_t record = (uint32_t)pixel | on << 31 | (uint64_t)(events[i].t_us - start_us) << 32;
        memcpy(&records[i], &record, sizeof record);
        on_events += on;
    }
    return on_events;
}

// One Record, or half an Event.
typedef uint64_t Half __attribute__((aligned(4), may_alias));

HOT static void unpack(Event *restrict events, const Record *restrict records, size_t count,
                       int64_t start_us) {
    for (size_t i = 0; i < count; i++) {
        uint64_t record = ((const Half *)records)[i];
        ((Half *)events)[2 * i] = (uint64_t)start_us + (record >> 32);
        ((Half *)events)[2 * i + 1] = (record & 0x7fffffff) | (record & 0x80000000) << 1;
    }
}

struct EventWriter {
    int fd;
    char *path;
    EventClip clip; // the current one
    ARRAY(Block) blocks;
    ARRAY(EventClip) clips;
    ARRAY(StoredLabel) labels;
    ARRAY(char) text;
    bool expects_sync;
    size_t dirty_bytes; // write_records() alone touches it
    Relay *relay;       // drained before any other use of `fd`
    size_t buffered;    // records in the relay's buffer
};

static bool write_records(void *context, const void *records, size_t bytes, Error *err) {
    EventWriter *writer = context;
    if (writer->dirty_bytes >= WRITEBACK_BYTES) {
        TRY(file_check_room(writer->path, "the events", err));
        if (writer->expects_sync)
            sync_file_range(writer->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        file_reserve(writer->fd, WRITEBACK_BYTES);
        writer->dirty_bytes = 0;
    }
    writer->dirty_bytes += bytes;
    return file_write(writer->fd, records, bytes, WHAT, err);
}

EventWriter *event_writer_create(const char *path, Error *err) {
    AUTO(event_writer_free) EventWriter *writer = NEW(EventWriter, err);
    TRY(writer);
    writer->fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (writer->fd < 0)
        FAIL_ERRNO(err, "cannot create " WHAT);
    TRY(writer->path = text_format(err, "%s", path));
    TRY(PUSH(writer->text, '\0', err));
    TRY(writer->relay = relay_create(write_records, writer, WRITE_RECORDS * sizeof(Record), err));
    // Room for the header goes through the buffer, so that writes fall on page boundaries.
    writer->buffered = sizeof(Header) / sizeof(Record);
    return TAKE(writer);
}

void event_writer_free(EventWriter *writer) {
    if (!writer)
        return;
    relay_free(writer->relay);
    auto_close(&writer->fd);
    free(writer->path);
    free(writer->blocks.items);
    free(writer->clips.items);
    free(writer->labels.items);
    free(writer->text.items);
    free(writer);
}

void event_writer_expect_sync(EventWriter *writer) {
    writer->expects_sync = true;
}

void event_writer_use_thread(EventWriter *writer) {
    relay_allow_thread(writer->relay);
}

static bool send_buffer(EventWriter *writer, Error *err) {
    size_t bytes = writer->buffered * sizeof(Record);
    writer->buffered = 0;
    return relay_send(writer->relay, bytes, err);
}

static bool flush(EventWriter *writer, Error *err) {
    return send_buffer(writer, err) && relay_drain(writer->relay, err);
}

static bool in_reach(const Block *block, int64_t t_us) {
    return (uint64_t)t_us - (uint64_t)block->t_us <= UINT32_MAX;
}

// The block that takes the next event, a new one if need be.
static const Block *block_for(EventWriter *writer, int64_t t_us, Error *err) {
    uint64_t number = writer->clip.first + writer->clip.events;
    if (writer->clip.events > 0) {
        const Block *last = &writer->blocks.items[writer->blocks.count - 1];
        if (number - last->first < BLOCK_EVENTS && in_reach(last, t_us))
            return last;
    }
    TRY(PUSH(writer->blocks, ((Block){number, t_us}), err));
    return &writer->blocks.items[writer->blocks.count - 1];
}

bool event_writer_append(EventWriter *writer, const Event *events, size_t count, Error *err) {
    EventClip *clip = &writer->clip;
    while (count > 0) {
        const Block *block = block_for(writer, events[0].t_us, err);
        TRY(block);
        size_t n = MIN(count, WRITE_RECORDS - writer->buffered);
        n = MIN(n, block->first + BLOCK_EVENTS - (clip->first + clip->events));
        if (!in_reach(block, events[n - 1].t_us))
            for (n = 1; in_reach(block, events[n].t_us);)
                n++;
        if (clip->events == 0)
            clip->t_first_us = events[0].t_us;
        clip->t_last_us = events[n - 1].t_us;
        Record *buffer = relay_buffer(writer->relay);
        clip->on_events += pack(buffer + writer->buffered, events, n, block->t_us);
        clip->events += n;
        writer->buffered += n;
        if (writer->buffered == WRITE_RECORDS)
            TRY(send_buffer(writer, err));
        events += n;
        count -= n;
    }
    return true;
}

bool event_writer_end_clip(EventWriter *writer, EventClip *clip, uint32_t width, uint32_t height,
                           Error *err) {
    *clip = writer->clip;
    clip->width = width;
    clip->height = height;
    writer->clip = (EventClip){.first = clip->first + clip->events};
    return PUSH(writer->clips, *clip, err);
}

size_t event_writer_clip_count(const EventWriter *writer) {
    return writer->clips.count;
}

static bool add_text(EventWriter *writer, uint64_t *offset, const char *text, Error *err) {
    if (!text)
        return true;
    size_t size = strlen(text) + 1;
    *offset = writer->text.count;
    TRY(RESERVE(writer->text, *offset + size, err));
    memcpy(writer->text.items + *offset, text, size);
    writer->text.count += size;
    return true;
}

bool event_writer_label(EventWriter *writer, const ClipLabel *label, Error *err) {
    StoredLabel stored = {label->clip, .t_start_us = label->t_start_us,
                          .t_end_us = label->t_end_us};
    return add_text(writer, &stored.name, label->name, err) &&
           add_text(writer, &stored.class_name, label->class_name, err) &&
           add_text(writer, &stored.split, label->split, err) && PUSH(writer->labels, stored, err);
}

bool event_writer_finish(EventWriter *writer, Error *err) {
    Header header = {.version = VERSION,
                     .events = writer->clip.first,
                     .blocks = writer->blocks.count,
                     .clips = writer->clips.count,
                     .labels = writer->labels.count,
                     .text_bytes = writer->text.count};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    TRY(flush(writer, err));
    TRY(file_write(writer->fd, writer->blocks.items, header.blocks * sizeof(Block), WHAT, err));
    TRY(file_write(writer->fd, writer->clips.items, header.clips * sizeof(EventClip), WHAT, err));
    TRY(file_write(writer->fd, writer->labels.items, header.labels * sizeof(StoredLabel), WHAT,
                   err));
    TRY(file_write(writer->fd, writer->text.items, header.text_bytes, WHAT, err));
    file_release_reserve(writer->fd);
    if (lseek(writer->fd, 0, SEEK_SET) != 0)
        FAIL_ERRNO(err, "cannot write " WHAT);
    return file_write(writer->fd, &header, sizeof header, WHAT, err);
}

struct EventFile {
    int fd;
    Header header;
    Block *blocks; // and one more, whose `first` is the number of events
    EventClip *clips;
    StoredLabel *labels;
    char *text; // and one more NUL
};

static uint64_t record_offset(uint64_t number) {
    return sizeof(Header) + number * sizeof(Record);
}

static bool read_header(EventFile *file, Error *err) {
    const Header *header = &file->header;
    struct stat info;
    if (fstat(file->fd, &info) != 0)
        FAIL_ERRNO(err, "cannot read " WHAT);
    TRY(file_read_at(&file->header, sizeof(Header), file->fd, 0, WHAT, err));
    if (memcmp(header->magic, MAGIC, sizeof header->magic) != 0)
        FAIL(err, ERR_INTERNAL, WHAT " is damaged: it has no header");
    if (header->version != VERSION)
        FAIL(err, ERR_INTERNAL, WHAT " has version %u, and this program reads version %d",
             header->version, VERSION);
    uint64_t bytes = (uint64_t)info.st_size;
    if (header->events > bytes || header->blocks > bytes || header->clips > bytes ||
        header->labels > bytes || header->text_bytes > bytes ||
        bytes != record_offset(header->events) + header->blocks * sizeof(Block) +
                     header->clips * sizeof(EventClip) + header->labels * sizeof(StoredLabel) +
                     header->text_bytes)
        FAIL(err, ERR_INTERNAL, WHAT " is damaged: its size disagrees with its header");
    return true;
}

// Blocks and clips must each cover the events once, in order.
static bool index_is_whole(const EventFile *file) {
    for (size_t i = 0; i < file->header.blocks; i++)
        TRY(file->blocks[i].first < file->blocks[i + 1].first);
    uint64_t next = 0;
    for (size_t i = 0; i < file->header.clips; i++) {
        TRY(file->clips[i].first == next && file->clips[i].events <= file->header.events - next);
        next += file->clips[i].events;
    }
    for (const StoredLabel *label = file->labels; label < file->labels + file->header.labels;
         label++)
        TRY(label->clip < file->header.clips &&
            MAX(label->name, MAX(label->class_name, label->split)) < file->header.text_bytes);
    return file->blocks[0].first == 0 && next == file->header.events;
}

// With one more item, zeroed. Moves `offset` past the table.
static void *read_table(const EventFile *file, uint64_t *offset, size_t count, size_t size,
                        Error *err) {
    AUTO(free) void *table = allocate(count + 1, size, err);
    TRY(table && file_read_at(table, count * size, file->fd, *offset, WHAT, err));
    *offset += count * size;
    return TAKE(table);
}

EventFile *event_file_open(const char *path, Error *err) {
    AUTO(event_file_close) EventFile *file = NEW(EventFile, err);
    TRY(file);
    file->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0)
        FAIL_ERRNO(err, "cannot open " WHAT);
    TRY(read_header(file, err));
    const Header *header = &file->header;
    uint64_t at = record_offset(header->events);
    TRY(file->blocks = read_table(file, &at, header->blocks, sizeof(Block), err));
    TRY(file->clips = read_table(file, &at, header->clips, sizeof(EventClip), err));
    TRY(file->labels = read_table(file, &at, header->labels, sizeof(StoredLabel), err));
    TRY(file->text = read_table(file, &at, header->text_bytes, 1, err));
    file->blocks[header->blocks].first = header->events;
    if (!index_is_whole(file))
        FAIL(err, ERR_INTERNAL, WHAT " is damaged: its index disagrees with its header");
    return TAKE(file);
}

void event_file_close(EventFile *file) {
    if (!file)
        return;
    auto_close(&file->fd);
    free(file->blocks);
    free(file->clips);
    free(file->labels);
    free(file->text);
    free(file);
}

size_t event_file_clip_count(const EventFile *file) {
    return file->header.clips;
}

const EventClip *event_file_clip(const EventFile *file, size_t clip) {
    return &file->clips[clip];
}

size_t event_file_label_count(const EventFile *file) {
    return file->header.labels;
}

ClipLabel event_file_label(const EventFile *file, size_t index) {
    const StoredLabel *label = &file->labels[index];
    return (ClipLabel){.clip = label->clip,
                       .name = file->text + label->name,
                       .class_name = label->class_name ? file->text + label->class_name : NULL,
                       .split = label->split ? file->text + label->split : NULL,
                       .t_start_us = label->t_start_us,
                       .t_end_us = label->t_end_us};
}

static const Block *block_of(const EventFile *file, uint64_t number) {
    size_t low = 0, high = file->header.blocks;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(file->blocks[middle].first <= number ? &low : &high) = middle;
    }
    return &file->blocks[low];
}

bool event_file_read(const EventFile *file, Event *events, uint64_t first, size_t count,
                     Error *err) {
    if (first > file->header.events || count > file->header.events - first)
        FAIL(err, ERR_INTERNAL, WHAT " has fewer events than were asked for");
    const Block *block = block_of(file, first);
    Record records[READ_RECORDS];
    while (count > 0) {
        size_t n = MIN(count, READ_RECORDS);
        TRY(file_read_at(records, n * sizeof(Record), file->fd, record_offset(first), WHAT, err));
        for (size_t done = 0, run; done < n; done += run) {
            if (first + done == block[1].first)
                block++;
            run = MIN(n - done, block[1].first - (first + done));
            unpack(events + done, records + done, run, block->t_us);
        }
        events += n;
        first += n;
        count -= n;
    }
    return true;
}

enum { SEEK_RECORDS = 128 };

// Two events of a clip that have the wanted time between them: before.t_us < t_us <= after.t_us.
typedef struct {
    Block before, after;
} Bracket;

static void narrow(Bracket *bracket, Block event, int64_t t_us) {
    if (event.first > bracket->before.first && event.first < bracket->after.first)
        *(event.t_us < t_us ? &bracket->before : &bracket->after) = event;
}

bool event_file_seek(const EventFile *file, uint64_t *number, size_t clip, int64_t t_us,
                     Error *err) {
    const EventClip *span = &file->clips[clip];
    if (span->events == 0 || t_us <= span->t_first_us || t_us > span->t_last_us) {
        *number = span->first + (t_us > span->t_last_us ? span->events : 0);
        return true;
    }
    Bracket at = {{span->first, span->t_first_us},
                  {span->first + span->events - 1, span->t_last_us}};
    // The index answers for every block but the one that holds t_us.
    const Block *low = block_of(file, at.before.first), *high = block_of(file, at.after.first) + 1;
    while (high - low > 1) {
        const Block *middle = low + (high - low) / 2;
        narrow(&at, *middle, t_us);
        *(middle->t_us < t_us ? &low : &high) = middle;
    }
    // A steady rate gives the place in a read or two. Every third read halves, in case it is not.
    for (int reads = 1; at.after.first - at.before.first > 1; reads++) {
        uint64_t between = at.after.first - at.before.first - 1, count = MIN(between, SEEK_RECORDS);
        double share = (double)(t_us - at.before.t_us) / (double)(at.after.t_us - at.before.t_us);
        uint64_t guess = (uint64_t)((reads % 3 ? share : 0.5) * (double)between);
        uint64_t first = at.before.first + 1 + MIN(guess - MIN(guess, count / 2), between - count);
        Event events[SEEK_RECORDS];
        TRY(event_file_read(file, events, first, count, err));
        for (size_t i = 0; i < count; i++)
            narrow(&at, (Block){first + i, events[i].t_us}, t_us);
    }
    *number = at.after.first;
    return true;
}

bool event_writer_take_back(EventWriter *writer, Event *events, size_t count, Error *err) {
    uint64_t end = writer->clip.first + writer->clip.events, first = end - count;
    TRY(flush(writer, err) && RESERVE(writer->blocks, writer->blocks.count + 1, err));
    writer->blocks.items[writer->blocks.count].first = end;
    EventFile written = {.fd = writer->fd,
                         .header = {.events = end, .blocks = writer->blocks.count},
                         .blocks = writer->blocks.items};
    TRY(event_file_read(&written, events, first, count, err));
    if (lseek(writer->fd, (off_t)record_offset(first), SEEK_SET) < 0 ||
        ftruncate(writer->fd, (off_t)record_offset(first)) != 0)
        FAIL_ERRNO(err, "cannot write " WHAT);
    while (writer->blocks.count > 0 && written.blocks[writer->blocks.count - 1].first >= first)
        writer->blocks.count--;
    for (size_t i = 0; i < count; i++)
        writer->clip.on_events -= events[i].on;
    writer->clip.events -= count;
    return true;
}

bool event_writer_flip(EventWriter *writer, Flips flips, uint32_t width, uint32_t height,
                       Error *err) {
    if (!flips.x && !flips.y && !flips.polarity)
        return true;
    // No coordinate exceeds its last, so one subtraction serves both and never borrows.
    const uint32_t mirrored = (flips.x ? 0xffff : 0) | (flips.y ? 0x7fff0000 : 0);
    const uint32_t last = ((width - 1) | (height - 1) << 16) & mirrored;
    const uint32_t inverted = (uint32_t)flips.polarity << 31;
    EventClip *clip = &writer->clip;
    TRY(flush(writer, err));
    if (lseek(writer->fd, (off_t)record_offset(clip->first), SEEK_SET) < 0)
        FAIL_ERRNO(err, "cannot write " WHAT);
    for (uint64_t done = 0, n; done < clip->events; done += n) {
        n = MIN(clip->events - done, WRITE_RECORDS);
        Record *buffer = relay_buffer(writer->relay);
        TRY(file_read_at(buffer, n * sizeof(Record), writer->fd, record_offset(clip->first + done),
                         WHAT, err));
        for (Record *record = buffer; record < buffer + n; record++)
            record->address =
                ((record->address & ~mirrored) ^ inverted) | (last - (record->address & mirrored));
        writer->buffered = n;
        TRY(send_buffer(writer, err));
    }
    if (flips.polarity)
        clip->on_events = clip->events - clip->on_events;
    return true;
}
