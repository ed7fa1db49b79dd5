// The records of jobs that Slurm may hold a part of. Such a job's folder stays, whatever its
// status.
#pragma once

#include "storage/database.h"

// The folder that holds the jobs' folders, as the server names it and past all links.
typedef struct {
    char *given, *real;
} ScratchPaths;

// Durable.
bool batches_save(Database *database, const char *job_id, ScratchPaths scratch,
                  const json_t *record, Error *err);
// The record, or JSON's null.
json_t *batches_load(Database *database, const char *job_id, Error *err);
bool batches_forget(Database *database, const char *job_id, Error *err);
// Returns the ids of the jobs that have a record. Forgets those saved with neither of these paths:
// this is then a copy of a store, and must not touch the Slurm jobs of the original.
json_t *batches_recover(Database *database, ScratchPaths scratch, Error *err);
