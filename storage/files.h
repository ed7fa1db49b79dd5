// Plain file operations that report through Error. `what` names the file in a message ("the event
// file"), because messages reach clients and must not show the server's paths.
#pragma once

#include <dirent.h>
#include <jansson.h>
#include <stdint.h>

#include "common/memory.h"

DEFINE_AUTO(DIR, closedir)

bool file_write(int fd, const void *data, size_t size, const char *what, Error *err);
// Allocates room for the next `bytes` to be written, where the file system can. Writing into it
// takes a third less time on ext4.
void file_reserve(int fd, uint64_t bytes);
// Gives back the room past the file's end.
void file_release_reserve(int fd);
// Fails if the file ends first.
bool file_read_at(void *data, size_t size, int fd, uint64_t offset, const char *what, Error *err);
// Creates or replaces the file, without syncing it.
bool file_save(const char *path, const void *data, size_t size, const char *what, Error *err);
// Creates or replaces folder/name, for its owner alone: durably, and whole or not at all.
bool file_publish(const char *folder, const char *name, const char *text, Error *err);
// Writes the rest of `from_fd` to a file of its own at `path`, synced, and adds its size to
// `bytes`.
bool file_copy(const char *path, int from_fd, uint64_t *bytes, const char *what, Error *err);
// Creates the folder, and any that are missing above it, for its owner alone and durably.
bool file_make_folder(const char *path, const char *what, Error *err);
bool file_folder_is_empty(const char *path);
// The names in the folder, in order, as a JSON array. A folder that is missing has none.
json_t *file_list(const char *path, const char *what, Error *err);
// A file or a folder.
bool file_sync(const char *path, const char *what, Error *err);
// Removes a file, or a folder with all that it holds. Follows no links.
void file_remove_tree(const char *path);
// Bytes that an ordinary user can still write on the file system of `path`.
uint64_t file_free_space(const char *path);
enum { SPARE_DISK_BYTES = 16 << 20 }; // left for the database
// Fails once only a reserve is left there, so that the catalogue can still record the failure.
// Whoever writes an output of unknown size calls it every few MiB.
bool file_check_room(const char *path, const char *what, Error *err);

enum { SHA256_HEX_SIZE = 65 }; // with the NUL
void sha256_to_hex(char hex[SHA256_HEX_SIZE], const unsigned char digest[32]);
bool sha256_of(char hex[SHA256_HEX_SIZE], const void *data, size_t size, Error *err);
bool file_sha256(char hex[SHA256_HEX_SIZE], uint64_t *bytes, const char *path, Error *err);

// Fills `text` with the end of a file of messages, as one line, and returns it. It is empty if `fd`
// cannot be read.
char *file_last_words(char *text, size_t size, int fd);
