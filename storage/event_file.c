// Reads the event file.
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clones.h"
#include "storage/event_layout.h"
#include "storage/files.h"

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
                       .class_name = label->class_name ? file->text + label->class_name : nullptr,
                       .split = label->split ? file->text + label->split : nullptr,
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
