// The "#" lines that begin AEDAT 1, 2 and 3, and the cameras that they name.
#pragma once

#include "service/events/reader.h"

enum { AEDAT_MAX_SOURCES = 64 };

typedef struct {
    int64_t id;        // AEDAT 3's number for it
    char name[64];     // "" if the header names none
    int width, height; // 0 if the camera is unknown
    bool is_dvs128;
} AedatCamera;

typedef struct {
    int minor_version;
    AedatCamera chip; // jAER's AEChip, or the camera that a replayed AEDAT 3 file first came from
    AedatCamera sources[AEDAT_MAX_SOURCES];
    size_t source_count;
} AedatHeader;

Match aedat_header_probe(Bytes head, int major_version);
// Consumes the header, which may be of any length.
bool aedat_header_read(AedatHeader *header, Source *source, int major_version, Error *err);
