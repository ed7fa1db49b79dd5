// What libarchive reads: tar, zip and 7z archives, and xz, zstd and bzip2 streams. Nothing is ever
// extracted, and no other program is run.
#pragma once

#include "service/archives/entry.h"
#include "service/archives/packing.h"

typedef struct Archive Archive;

// `input` has not been consumed from, and outlives the archive.
Archive *archive_open(Source *input, Packing packing, Unpacking *unpacking, Error *err);
void archive_close(Archive *archive);
DEFINE_AUTO(Archive, archive_close)

// Reads a stream's content. Its context is the Archive.
SourceRead archive_next_bytes;
// Visits an archive's entries, other than folders. Succeeds only if the archive is whole.
bool archive_walk(Archive *archive, EntryVisit *visit, void *context, Error *err);
