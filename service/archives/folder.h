// A folder on disk, read as if it were an archive.
#pragma once

#include "service/archives/entry.h"
#include "service/archives/packing.h"

// Visits all files under `path`, named from there. It follows links: the folder is the user's own.
bool folder_walk(const char *path, Unpacking *unpacking, EntryVisit *visit, void *context,
                 Error *err);
