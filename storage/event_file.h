// The event file: what import writes, and all that later steps read. It holds one or more clips
// (one for a recording, many for a dataset), each sorted by time, at 8 bytes an event, in blocks
// with an index by time and count. Events are numbered from 0 through the whole file.
#pragma once

#include <stdint.h>
#include <string.h>

#include "common/memory.h"

typedef struct {
    int64_t t_us;  // on the recording's own clock
    uint16_t x, y; // origin top left
    uint32_t on;   // 1 for ON, 0 for OFF
} Event;

// x | y << 16 | on << 32. Loops that take an event as two words of one size vectorise well.
static inline uint64_t event_pixel(const Event *event) {
    uint64_t pixel;
    memcpy(&pixel, (const char *)event + offsetof(Event, x), sizeof pixel);
    return pixel;
}

typedef struct {
    uint64_t first, events; // the clip is events [first, first + events) of the file
    uint64_t on_events;
    int64_t t_first_us, t_last_us;
    uint32_t width, height;
} EventClip;

#define NO_TIME INT64_MIN

// A dataset is its labels, in their order. A clip that has none is no part of it.
typedef struct {
    size_t clip;
    const char *name;               // UTF-8, as are the next two
    const char *class_name, *split; // Null for none
    int64_t t_start_us, t_end_us;   // the range that the clip was cut from, or NO_TIME
} ClipLabel;

typedef struct EventWriter EventWriter;

EventWriter *event_writer_create(const char *path, Error *err);
// Has the disk take the events while more are written, so that a later sync finds little to do.
void event_writer_expect_sync(EventWriter *writer);
// Lets a second thread write the file, once that has grown enough to gain by it.
void event_writer_use_thread(EventWriter *writer);
// Appends to the current clip. The caller keeps times in order and x, y below MAX_SENSOR_SIDE.
bool event_writer_append(EventWriter *writer, const Event *events, size_t count, Error *err);
// Moves the current clip's last `count` events to `events`. The caller must append them again.
bool event_writer_take_back(EventWriter *writer, Event *events, size_t count, Error *err);

typedef struct {
    bool x, y, polarity;
} Flips;

// Mirrors the current clip's events on a sensor of that size, which holds them all, and swaps ON
// and OFF. They are rewritten in place, because the size may be known only after the last one.
bool event_writer_flip(EventWriter *writer, Flips flips, uint32_t width, uint32_t height,
                       Error *err);
// Closes the current clip, which may be empty, and describes it. The next append starts a new one.
bool event_writer_end_clip(EventWriter *writer, EventClip *clip, uint32_t width, uint32_t height,
                           Error *err);
size_t event_writer_clip_count(const EventWriter *writer); // of those that have ended
// Copies the label of a clip that has ended. Clips are numbered from 0 as they end.
bool event_writer_label(EventWriter *writer, const ClipLabel *label, Error *err);
// Writes the index. Syncing is left to whoever publishes the file.
bool event_writer_finish(EventWriter *writer, Error *err);
void event_writer_free(EventWriter *writer);
DEFINE_AUTO(EventWriter, event_writer_free)

// Any number of threads may read one open file at once.
typedef struct EventFile EventFile;

EventFile *event_file_open(const char *path, Error *err);
void event_file_close(EventFile *file);
DEFINE_AUTO(EventFile, event_file_close)

size_t event_file_clip_count(const EventFile *file);
const EventClip *event_file_clip(const EventFile *file, size_t clip);
size_t event_file_label_count(const EventFile *file); // 0 for a recording
// Its texts last as long as the file is open.
ClipLabel event_file_label(const EventFile *file, size_t index);
// Events [first, first + count), which lie in one clip.
bool event_file_read(const EventFile *file, Event *events, uint64_t first, size_t count,
                     Error *err);
// The number of the clip's first event at or after t_us, or of the one past its last. No scan.
bool event_file_seek(const EventFile *file, uint64_t *number, size_t clip, int64_t t_us,
                     Error *err);
