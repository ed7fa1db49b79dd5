// The blob store: files that never change, and the scratch folders in which they are made.
//
// Files made in the scratch folder S become the blobs S.0, S.1, ..., and the folder stays until the
// catalogue names them. So a folder that a crash leaves behind says which blobs may be orphans.
// They are swept if the database too has it that S was being published, which an older one has not.
// No other file is ever swept.
//
// A job works in a folder named after it, which lasts from try to try and speaks for no blob: each
// try publishes through a scratch folder of its own, so none can touch another's blobs.
#pragma once

#include "storage/database.h"
#include "storage/ids.h"

typedef struct Blobs Blobs;

// Opens or creates the store in `folder`, and clears up after the last process that had it. The
// caller must be its only user. The store must be `database`'s, or both must be new.
Blobs *blobs_open(const char *folder, Database *database, Error *err);
void blobs_close(Blobs *blobs);
DEFINE_AUTO(Blobs, blobs_close)

// Released with free().
char *blobs_path(const Blobs *blobs, const char *blob, Error *err);
// Removes the blobs whose last reference has been deleted.
bool blobs_collect(Blobs *blobs, Error *err);

enum { MAX_SCRATCH_BLOBS = 8, BLOB_NAME_SIZE = ID_SIZE + 8 };

typedef struct {
    Blobs *blobs;
    char name[ID_SIZE];
    char *path;
    char blob_names[MAX_SCRATCH_BLOBS][BLOB_NAME_SIZE];
    size_t blob_count;
} Scratch;

Scratch *scratch_create(Blobs *blobs, Error *err);
// Moves synced files of the folder into the store, durably. files[i] becomes blob_names[i]. The
// caller must not be writing to the database.
bool scratch_store(Scratch *scratch, const char *const *files, size_t count, Error *err);
// The same for files of a job's folder.
bool scratch_store_from(Scratch *scratch, const char *folder, const char *const *files,
                        size_t count, Error *err);
// Removes the folder, and those of its blobs that the catalogue does not name.
void scratch_free(Scratch *scratch);
DEFINE_AUTO(Scratch, scratch_free)

// Both paths are released with free(). The second makes the folder if it is missing.
char *job_folder_path(const Blobs *blobs, const char *job_id, Error *err);
char *job_folder_open(const Blobs *blobs, const char *job_id, Error *err);
// Removes the folder, unless the job is queued or running, or Slurm may still run a part of it.
// What fails is left for the next start.
void job_folder_release(const Blobs *blobs, const char *job_id);
