// A data folder: the database in catalogue/ and the blob store in files/.
#pragma once

#include "storage/blobs.h"

// Paths in a data folder.
#define STORE_CATALOGUE "catalogue"
#define STORE_DATABASE STORE_CATALOGUE "/" DATABASE_NAME
#define STORE_FILES "files"
#define STORE_BLOBS STORE_FILES "/blobs"
#define STORE_SCRATCH STORE_FILES "/scratch"
#define STORE_UPLOADS STORE_FILES "/uploads"
#define STORE_ID STORE_FILES "/store-id"
#define STORE_SERVER_LOCK STORE_FILES "/server.lock"
// An empty file, from the start of a backup into this folder until a server opens it. The backup
// holds its flock() while it writes.
#define STORE_BACKUP_MARK "event-lstm-backup"

typedef struct {
    char *path; // absolute
    int fd;     // the folder
    int lock_fd;
    Database *database;
    Blobs *blobs; // the server's alone
} Store;

typedef enum {
    STORE_READ,   // changes nothing, so the schema may be an older one
    STORE_CHANGE, // migrates, unless a server is running
    STORE_CREATE, // also creates a folder that is missing
    STORE_SERVE,  // also locks out other servers, and clears up after the last
} StoreAccess;

// Sets the umask, so that all that this process and its children create is private.
Store *store_open_for(const char *path, StoreAccess access, Error *err);
static inline Store *store_open(const char *path, Error *err) {
    return store_open_for(path, STORE_SERVE, err);
}
void store_close(Store *store);
DEFINE_AUTO(Store, store_close)

// The id that the files of the data folder `fd` carry; empty before a server's first start.
bool store_read_id(char id[ID_SIZE], int fd, Error *err);
