// Sorts events by time on their way into an event file, stably and in bounded memory.
#pragma once

#include "storage/event_file.h"

typedef struct Sorter Sorter;

#define SORTER_ANY_STEP INT64_MAX

// The caller promises that no event comes more than `reach_us` before the latest one so far. Events
// that cannot wait in memory for that long wait in a file in the folder `scratch`.
Sorter *sorter_create(EventWriter *writer, int64_t reach_us, const char *scratch, Error *err);
void sorter_free(Sorter *sorter);
DEFINE_AUTO(Sorter, sorter_free)

// Takes one or more events that are in order among themselves.
bool sorter_add(Sorter *sorter, const Event *events, size_t count, Error *err);
// Appends all that still waits to the writer.
bool sorter_finish(Sorter *sorter, Error *err);
