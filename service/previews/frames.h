// A frame is one grid of a grids.h5, seen as a picture, an array or a row of a list.
#pragma once

#include "service/previews/survey.h"

typedef struct {
    Style style;
    int64_t channel;
} FrameOptions;
extern const Field frame_fields[];

// ERR_NOT_FOUND unless the file has frame `n`.
bool frame_check(const GridShape *shape, uint64_t n, Error *err);
// Checks the options against the file, and fills in its defaults.
bool frame_settle(FrameOptions *options, const GridShape *shape, const Survey *survey, Error *err);

// Each fills an empty array.
bool frame_png(ByteArray *png, const GridReader *reader, uint64_t n, const FrameOptions *options,
               Error *err);
bool frame_npy(ByteArray *npy, const GridReader *reader, uint64_t n, Error *err);

typedef struct {
    int64_t limit, cursor, clip, t_us;
} FramePage;
extern const Field frame_page_fields[];

// The file's shape and default colours, and a page of its windows.
json_t *frames_describe(const GridReader *reader, const Survey *survey, const FramePage *page,
                        Error *err);
