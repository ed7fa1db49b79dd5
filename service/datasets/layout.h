// Splits and classes, from the folders that a dataset's recordings lie in.
#pragma once

#include "common/error.h"

typedef struct {
    const char *name;       // the recording's path, as entry_clean_name() spells it
    const char *class_name; // points into `name`; null for none
    size_t class_length;
    const char *split; // "train", "val", "test" or null
} Placement;

// "train", "val" or "test" for a usual spelling of one, or else null.
const char *split_named(const char *name);

// Refuses a malformed `layout` option. Null is none.
bool layout_check(const char *layout, Error *err);
// Fills in each class and split by `layout`, or if that is null, by what the folders allow.
bool layout_apply(Placement *clips, size_t count, const char *layout, Error *err);
