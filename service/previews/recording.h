// A recording's picture and its event rate, at a cost that is bounded however long it is.
#pragma once

#include "service/events/export.h"
#include "service/previews/picture.h"

// A range with more events is drawn from a sample of this many.
enum { MAX_DRAWN_EVENTS = 1 << 21 };

typedef enum { SHOW_DIFFERENCE, SHOW_COUNT, SHOW_ON, SHOW_OFF } Show;

typedef struct {
    Style style;
    int64_t t_start_us, t_end_us;
    Show show;
} RecordingOptions;
extern const Field recording_picture_fields[];

// The most memory that recording_png() takes.
uint64_t recording_png_bytes(const EventFile *file, const Style *style);
// Fills the empty `png`, settles the style, and counts the `events` of the time range.
bool recording_png(ByteArray *png, uint64_t *events, const EventFile *file,
                   RecordingOptions *options, Error *err);

typedef struct {
    int64_t t_start_us, t_end_us, bins;
} RateOptions;
extern const Field rate_fields[];

// {"t_start_us", "t_end_us", "edges_us", "events"}, with exact counts.
json_t *recording_rate(const EventFile *file, const RateOptions *options, Error *err);
