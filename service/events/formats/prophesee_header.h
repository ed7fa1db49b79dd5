// The "% key value" lines that begin Prophesee's RAW and DAT files.
#pragma once

#include "service/events/reader.h"

typedef struct {
    size_t bytes;      // 0 if the file has no header
    bool cut;          // the bytes ended inside a line
    bool is_dat;       // else RAW, if there is an encoding
    char encoding[16]; // "EVT2", "EVT21", "EVT3", ..., stated or known from the camera; or ""
    enum { ORDER_UNSTATED, ORDER_LITTLE, ORDER_LEGACY } order; // of an EVT2.1 word's halves
    int64_t version;                                           // of a DAT file; -1 if not stated
    int64_t t0_us; // what faery took off every time when it wrote the file
    int64_t width, height, camera_width, camera_height; // 0 if unknown
    bool sizes_disagree, by_expelliarmus;
} PropheseeHeader;

PropheseeHeader prophesee_header_parse(Bytes head);
// Consumes the header, and gives the sink the sensor's size.
bool prophesee_header_read(PropheseeHeader *header, const Reading *reading, Error *err);
