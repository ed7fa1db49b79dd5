// The one interface behind which every format is read. A format is a file in formats/ and a row in
// formats.c. A reader only decodes: order, bounds, size and totals are checked once, by import.
#pragma once

#include "common/buffers.h"
#include "service/events/import.h"
#include "service/events/source.h"
#include "storage/event_file.h"

// The import in progress, which takes what the reader finds.
typedef struct Sink Sink;

typedef struct {
    Source *source;
    const char *name; // the user's name for the file; never a path to open
    const ImportOptions *options;
    Sink *sink;
} Reading;

// How sure a format is that a file is its own. The surest wins.
typedef enum {
    MATCH_NO,
    MATCH_PLAUSIBLE, // no signature, but the content fits
    MATCH_NAMED,     // the content fits, and so does the name
    MATCH_SIGNATURE,
} Match;

typedef struct {
    const char *name; // the value of the `format` option, and of a recording's `format`
    // `head` is the file's first PROBE_BYTES, or all of it.
    Match (*probe)(Bytes head, const char *name);
    // Reads the whole source into the sink. A file that is not of this format is ERR_UNREADABLE;
    // one that an option would settle is ERR_AMBIGUOUS, and the message names the option.
    bool (*read)(const Reading *reading, Error *err);
} Format;

enum {
    PROBE_BYTES = 1 << 16,
    MAX_STEP_BACK_US = 10000, // an event this much before the latest is put in its place unasked
    SERIAL_BYTES = BUFFER_SIZE(1 << 20), // a reader passes so many before it starts any thread
};

// For a reader that decodes blocks side by side. It does so on one thread too, so that the number
// cannot change the outcome. With more than the cap, they would only wait for the file and the
// sink.
static inline int reading_threads(const Reading *reading) {
    return MIN(MAX(reading->options->threads, 1), 8);
}

// The size that the file states, or that follows from the camera it names. Before any event.
void sink_set_size(Sink *sink, int64_t width, int64_t height);
// A time that the file says to add to all others, within MAX_TIME_US. Before any event.
void sink_set_origin(Sink *sink, int64_t t_us);
// The next events in the file's order. A coordinate that is negative or does not fit is
// passed as UINT16_MAX, and an `on` above 1 is refused. The sink may change the array.
bool sink_write(Sink *sink, Event *events, size_t count, Error *err);
// Adds a sentence to the recording's warnings: whatever was dropped, reordered or assumed.
[[gnu::format(printf, 2, 3)]]
void sink_warn(Sink *sink, const char *format, ...);
