// Reads every file of an archive or a folder, and notes what became of each.
#pragma once

#include "service/events/import.h"

typedef enum {
    FATE_CLIP,
    FATE_DAMAGED,
    FATE_SKIPPED,
    FATE_LINK,    // these two last only until all files are known
    FATE_UNKNOWN, // in no known format
} Fate;

typedef struct {
    char *name;
    size_t position; // in the archive
    Fate fate;
    const char *reason; // why it is no clip
    char *text;         // a link's target, or a reason that was made up for this file
    size_t clip;        // its number in the event file
    uint64_t events;
    uint32_t width, height;
} Item;

typedef struct {
    ARRAY(Item) items; // sorted by name
    json_t *warnings;  // for warnings_summary()
} Inventory;

// Appends a clip to `writer` for each recording under or in `path`.
Inventory *inventory_take(EventWriter *writer, const char *path, const DatasetOptions *options,
                          const char *scratch, Error *err);
void inventory_free(Inventory *inventory);
DEFINE_AUTO(Inventory, inventory_free)
