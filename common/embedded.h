// Files of the source tree that are compiled into the binary (EMBEDDED in the Makefile).
#pragma once

#include <stddef.h>

typedef struct {
    const char *path; // from the root of the source tree, such as "migrations/001_initial.sql"
    const char *data; // followed by a NUL that `size` leaves out
    size_t size;
} Embedded;

// Each folder's files are sorted by path. Ends with an entry whose path is null.
extern const Embedded embedded_files[];

// Null if no file has that path.
const Embedded *embedded_find(const char *path);
