// Writes the event file.
#include <fcntl.h>
#include <string.h>

#include "common/clones.h"
#include "common/relay.h"
#include "common/text.h"
#include "storage/event_layout.h"
#include "storage/files.h"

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
