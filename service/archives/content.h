// What a file holds under its layers of compression, if it has any.
#pragma once

#include "service/archives/archive.h"

typedef struct Layer Layer;

typedef struct {
    Source *source;
    Bytes head;      // the source's first bytes, until it is read
    char *name;      // the file's, less the suffix of each layer
    Packing packing; // an archive's, or none
    Unpacking *unpacking;
    Layer *innermost;
} Content;

// `file` has not been consumed from, and outlives the content. The head has `head_bytes`, or all.
Content *content_open(Source *file, const char *name, size_t head_bytes, Unpacking *unpacking,
                      Error *err);
void content_close(Content *content);
DEFINE_AUTO(Content, content_close)

// Visits the entries of content that is an archive.
bool content_walk(const Content *content, EntryVisit *visit, void *context, Error *err);
// Reads up to so much of what is left of packed content, because checksums come last.
bool content_verify(const Content *content, uint64_t bytes, Error *err);
