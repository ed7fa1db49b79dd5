// A thread that deletes what has expired.
#pragma once

#include "service/library/library.h"

typedef struct Janitor Janitor;

// It works until the library stops.
Janitor *janitor_start(Library *library, Error *err);
// Waits for it to end.
void janitor_free(Janitor *janitor);
