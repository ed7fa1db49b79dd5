// A data folder: the database in catalogue/ and the blob store in files/.
#pragma once

#include "storage/blobs.h"

typedef struct {
    char *path; // absolute
    int lock_fd;
    Database *database;
    Blobs *blobs;
} Store;

// Opens or creates the folder for a server, and refuses if another server has it.
Store *store_open(const char *path, Error *err);
void store_close(Store *store);
DEFINE_AUTO(Store, store_close)
