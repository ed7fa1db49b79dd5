// Previews of stored objects. Each call opens its file and closes it again. `query` is an object of
// the fields that the matching function of service/previews/ takes.
#pragma once

#include "service/library/library.h"
#include "service/previews/frames.h"
#include "service/previews/lease.h"
#include "service/previews/recording.h"

// It counts against its user's share of memory until it is freed.
typedef struct {
    ByteArray bytes;
    ColourRange range; // of a picture
    uint64_t events;   // in the time range of a recording's picture
    Lease *lease;
} Preview;

void preview_free(Preview *preview);
DEFINE_AUTO(Preview, preview_free)

// ERR_CONFLICT for an artifact that holds no grids.
json_t *library_list_frames(const Caller *caller, const char *id, const json_t *query, Error *err);
Preview *library_draw_frame(const Caller *caller, const char *id, uint64_t n, const json_t *query,
                            Error *err);
Preview *library_export_frame(const Caller *caller, const char *id, uint64_t n, Error *err);

Preview *library_draw_recording(const Caller *caller, const char *id, const json_t *query,
                                Error *err);
json_t *library_measure_rate(const Caller *caller, const char *id, const json_t *query, Error *err);
