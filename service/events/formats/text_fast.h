// Reads the lines that programs write, eight digits at a time: decimal numbers with one separator
// between them. It reports nothing, and leaves any other line to the general reader.
#pragma once

#include "service/events/formats/text_layout.h"

// Takes up to `room` lines off `lines`, an event each, and returns how many. `lines` must end with
// a line end, and be followed by eight readable bytes.
size_t text_read_clean_lines(Event *events, size_t room, Span *lines, const TextLayout *layout);
