// What stands above a text file's events: a header, units, the sensor's size, comments and titles.
#pragma once

#include "service/events/formats/text_cells.h"

// A line, with its number for messages.
typedef struct {
    Span text;
    uint64_t number;
} TextLine;

typedef struct {
    Label labels[MAX_COLUMNS];
    size_t count; // 0 if the file has no header
    TextLine line;
    TimeUnit unit; // from a line of its own
} TextHeader;

// Whether some line looks like an event, or like the names of an event's columns.
bool text_has_table(Span lines);
bool text_find_first_event(TextLine *first, char *separator, Span lines, Error *err);
// `lines` are those above the first event, which has `width` cells.
bool text_read_preamble(TextHeader *header, Span lines, char separator, size_t width, Sink *sink,
                        Error *err);
