// One file of an archive or a folder.
#pragma once

#include "service/events/source.h"

typedef enum {
    ENTRY_FILE,
    ENTRY_LINK,    // to another entry, perhaps
    ENTRY_SPECIAL, // a device, a pipe, or a link that leads nowhere
} EntryKind;

typedef struct {
    EntryKind kind;
    const char *name;   // from entry_clean_name(); never a path to open
    const char *target; // a link's, as such a name
    Source *source;     // a file's content
} Entry;

// Takes each entry in turn, which lasts only for the call.
typedef bool EntryVisit(void *context, const Entry *entry, Error *err);

// A path in one spelling, whichever system wrote it: relative, with single forward slashes, without
// "." and "..", and in composed UTF-8. Bytes that cannot be printed become %XX, so that different
// names stay different. Released with free().
char *entry_clean_name(const char *path, Error *err);
const char *entry_base_name(const char *name);
