// A data folder: the database in catalogue/ and the blob store in files/, which may be a link to
// another file system.
#pragma once

#include "storage/blobs.h"

// Names in the folder of files.
#define FILES_BLOBS "blobs"
#define FILES_SCRATCH "scratch"
#define FILES_UPLOADS "uploads"
#define FILES_ID "store-id"
#define FILES_LOCK "server.lock"

// Paths in a data folder.
#define STORE_CATALOGUE "catalogue"
#define STORE_DATABASE STORE_CATALOGUE "/" DATABASE_NAME
#define STORE_FILES "files"
#define STORE_BLOBS STORE_FILES "/" FILES_BLOBS
#define STORE_SCRATCH STORE_FILES "/" FILES_SCRATCH
#define STORE_UPLOADS STORE_FILES "/" FILES_UPLOADS
#define STORE_ID STORE_FILES "/" FILES_ID
#define STORE_SERVER_LOCK STORE_FILES "/" FILES_LOCK
// An empty file, from the start of a backup into this folder until a server opens it. The backup
// holds its flock() while it writes.
#define STORE_BACKUP_MARK "event-lstm-backup"

typedef struct {
    char *path;  // absolute
    char *files; // likewise. Room for what is stored is asked of this one
    int fd;      // of `path`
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

// Both set the umask, so that all that this process and its children create is private.
Store *store_open_for(const char *path, StoreAccess access, Error *err);
// With STORE_SERVE. `files` is where the files are from now on, or null for where they were last.
Store *store_serve(const char *path, const char *files, Error *err);
void store_close(Store *store);
DEFINE_AUTO(Store, store_close)

// The id that the folder `files` carries; empty before a server's first start.
bool store_read_id(char id[ID_SIZE], const char *files, Error *err);
