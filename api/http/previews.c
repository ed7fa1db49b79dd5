// The routes that show grids and recordings.
#include "service/library/previews.h"

#include <inttypes.h>
#include <string.h>

#include "api/http/reply.h"
#include "api/http/router.h"

enum { CACHE_SECONDS = 86400 };

static void free_preview(void *preview) {
    preview_free(preview);
}

// Takes over `preview`. Null stands for a call that failed and has filled `err`.
static bool reply_preview(Request *request, Preview *preview, const char *type, Error *err) {
    TRY(preview);
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
        preview->bytes.count, preview->bytes.items, free_preview, preview);
    if (!response)
        preview_free(preview);
    return reply_with(request, MHD_HTTP_OK, response, err) &&
           reply_header(request, err, "Content-Type", "%s", type) &&
           reply_header(request, err, "Cache-Control", "private, max-age=%d, immutable",
                        CACHE_SECONDS) &&
           reply_header(request, err, "Vary", "Authorization");
}

static bool reply_picture(Request *request, Preview *preview, Error *err) {
    return reply_preview(request, preview, "image/png", err) &&
           reply_header(request, err, "Preview-Range", "%.15g, %.15g", preview->range.min,
                        preview->range.max);
}

// The path's {n}. Anything but digits is past the end of every file.
static uint64_t frame_number(const Request *request) {
    size_t digits = strspn(request->item, "0123456789");
    return digits && request->item[digits] == '.' ? strtoull(request->item, nullptr, 10)
                                                  : UINT64_MAX;
}

static bool list_frames(Request *request, Error *err) {
    json_t *page = library_list_frames(&request->caller, request->id, request->options, err);
    return reply_json(request, MHD_HTTP_OK, page, err);
}

static bool get_frame_png(Request *request, Error *err) {
    Preview *picture = library_draw_frame(&request->caller, request->id, frame_number(request),
                                          request->options, err);
    return reply_picture(request, picture, err);
}

static bool get_frame_npy(Request *request, Error *err) {
    uint64_t n = frame_number(request);
    Preview *array = library_export_frame(&request->caller, request->id, n, err);
    return reply_preview(request, array, "application/octet-stream", err) &&
           reply_header(request, err, "Content-Disposition",
                        "attachment; filename=\"frame-%" PRIu64 ".npy\"", n);
}

static bool get_recording_png(Request *request, Error *err) {
    Preview *picture = library_draw_recording(&request->caller, request->id, request->options, err);
    return reply_picture(request, picture, err) &&
           reply_header(request, err, "Preview-Events", "%" PRIu64, picture->events) &&
           reply_header(request, err, "Preview-Events-Drawn", "%" PRIu64,
                        MIN(picture->events, (uint64_t)MAX_DRAWN_EVENTS));
}

static bool get_rate(Request *request, Error *err) {
    json_t *rate = library_measure_rate(&request->caller, request->id, request->options, err);
    return reply_json(request, MHD_HTTP_OK, rate, err);
}

static const Field *picture_options(Kind kind) {
    return kind == KIND_ARTIFACT ? frame_fields : recording_picture_fields;
}

static const Field *list_options(Kind kind) {
    return kind == KIND_ARTIFACT ? frame_page_fields : rate_fields;
}

// clang-format off
const Route preview_routes[] = {
    {GET, "/v1/artifacts/{id}/frames",         list_frames,       KIND_ARTIFACT,  .query = list_options},
    {GET, "/v1/artifacts/{id}/frames/{n}.png", get_frame_png,     KIND_ARTIFACT,  .query = picture_options},
    {GET, "/v1/artifacts/{id}/frames/{n}.npy", get_frame_npy,     .kind = KIND_ARTIFACT},
    {GET, "/v1/recordings/{id}/preview.png",   get_recording_png, KIND_RECORDING, .query = picture_options},
    {GET, "/v1/recordings/{id}/rate",          get_rate,          KIND_RECORDING, .query = list_options},
    {},
};
// clang-format on
