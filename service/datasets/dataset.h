// Reads an archive or a folder of recordings into one event file, with a label for each clip.
#pragma once

#include "service/events/import.h"

// Returns the dataset's description: clips, classes, splits, events, width, height, skipped,
// skipped_count and warnings. Temporary files go into the folder `scratch`.
json_t *dataset_import(EventWriter *writer, const char *path, const DatasetOptions *options,
                       const char *scratch, Error *err);
