// The bytes of a user's file, read front to back through a window that slides over them.
#pragma once

#include <stdint.h>
#include <string.h>

#include "common/memory.h"

typedef struct Source Source;

typedef struct {
    const uint8_t *data; // SOURCE_PADDING readable bytes follow, so that parsers can load words
    size_t size;
} Bytes;

enum { SOURCE_PADDING = 64 };

// A little-endian integer at any address.
#define LOAD(Type, address)                                                                        \
    ({                                                                                             \
        Type loaded;                                                                               \
        memcpy(&loaded, address, sizeof loaded);                                                   \
        loaded;                                                                                    \
    })

static inline bool bytes_start_with(Bytes bytes, const char *text) {
    return bytes.size >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

// Reads up to `*size` bytes, and leaves there how many it read: 0 at the end.
typedef bool SourceRead(void *context, uint8_t *data, size_t *size, Error *err);

// `scratch` is the folder for source_as_file(), and must outlive the source.
Source *source_open(const char *path, const char *scratch, Error *err);
Source *source_create(SourceRead *read, void *context, const char *scratch, Error *err);
void source_close(Source *source);
DEFINE_AUTO(Source, source_close)

// The unread bytes at hand: at least `wanted`, fewer only where the file ends, and usually many
// more. They stay valid until the next peek.
bool source_peek(Source *source, Bytes *bytes, size_t wanted, Error *err);
// Passes over `count` of the bytes that the last peek gave.
void source_consume(Source *source, size_t count);
// Passes over `*count` bytes, and leaves there how many of them the file lacks.
bool source_skip(Source *source, uint64_t *count, Error *err);
// How many bytes were consumed so far.
uint64_t source_offset(const Source *source);
// The path of a plain file with the whole content, for libraries that seek: the original, or a copy
// in scratch that goes when the source does. Call it before consuming anything. Peeks still work.
const char *source_as_file(Source *source, Error *err);
// Whether a plain file holds the whole content already.
bool source_is_file(const Source *source);
