// The ways in which files come packed, and the limits on what one upload unpacks to.
#pragma once

#include "service/events/source.h"

typedef enum {
    PACKING_NONE,
    PACKING_GZIP, // these four hold one stream
    PACKING_XZ,
    PACKING_ZSTD,
    PACKING_BZIP2,
    PACKING_TAR, // these three hold named files
    PACKING_ZIP,
    PACKING_7Z,
} Packing;

#define EMPTY_ZIP "PK\5\6"

static inline bool packing_is_archive(Packing packing) {
    return packing >= PACKING_TAR;
}

Packing packing_of(Bytes head);
const char *packing_name(Packing packing); // "gzip file", "tar archive"
// The length of a file's name without a suffix of compression, such as ".gz".
size_t packing_stem_length(const char *name);

// One upload's totals, through all its layers.
typedef struct {
    const char *scratch; // the folder for temporary files
    uint64_t declared_bytes, unpacked_bytes, files, folders;
    int layers; // that are open now
} Unpacking;

// Adds to one of the totals of bytes.
bool unpacking_add_bytes(uint64_t *total, uint64_t bytes, Error *err);
// Adds one to the total of files, or of folders.
bool unpacking_add_entry(uint64_t *total, Error *err);
// Whether a limit on the totals was passed, after which nothing more may be read.
bool unpacking_is_over(const Unpacking *unpacking);
