// The streams that the XML in an AEDAT 4 header describes.
#pragma once

#include "service/events/source.h"

enum { AEDAT4_MAX_STREAMS = 256 };

typedef struct {
    int64_t id, width, height; // the size is 0 if not stated
    bool has_events;
    char camera[64], output[64];
} Aedat4Stream;

typedef struct {
    size_t count;
    Aedat4Stream items[AEDAT4_MAX_STREAMS];
} Aedat4Streams;

bool aedat4_streams_parse(Aedat4Streams *streams, Bytes xml, Error *err);
// The event stream that `wanted` names by id, camera or output; with null, the only one.
const Aedat4Stream *aedat4_streams_choose(const Aedat4Streams *streams, const char *wanted,
                                          Error *err);
