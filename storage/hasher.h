// A SHA-256 that is computed beside other work, since hashing takes longer than receiving and
// writing together.
#pragma once

#include "common/memory.h"
#include "storage/files.h"

typedef struct Hasher Hasher;

Hasher *hasher_create(Error *err);
bool hasher_add(Hasher *hasher, const void *data, size_t size, Error *err);
// In place of hasher_add(). The file must stay open for as long as the hasher lives.
bool hasher_start_file(Hasher *hasher, int fd, uint64_t bytes, Error *err);
// May be called again, but nothing more may be added.
bool hasher_finish(Hasher *hasher, char sha256[SHA256_HEX_SIZE], Error *err);
// Does not wait for the rest to be hashed.
void hasher_free(Hasher *hasher);
DEFINE_AUTO(Hasher, hasher_free)
