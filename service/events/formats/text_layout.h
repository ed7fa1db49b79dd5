// Works out how a text file is laid out, from the lines above its events and from the first events.
#pragma once

#include "service/events/formats/text_cells.h"

typedef struct {
    char separator;
    char thousands;              // the point or comma that separates thousands, or 0
    size_t min_cells, max_cells; // in a line; empty ones at its end count towards the first only
    Columns columns;
} TextLayout;

// Takes all above the first event off `lines`, and counts it in `*lines_read`.
bool text_layout_find(TextLayout *layout, Span *lines, uint64_t *lines_read, const Reading *reading,
                      Error *err);

static inline bool text_layout_fits(const TextLayout *layout, const Cells *cells) {
    return cells->count >= layout->min_cells && cells->filled <= layout->max_cells;
}
