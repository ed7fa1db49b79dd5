#include "service/previews/frames.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const Field frame_fields[] = {
    {FIELD(FrameOptions, channel, FIELD_INTEGER), .fallback = "0", .min = 0, .max = INT32_MAX,
     .help = "which of the grid's channels to draw"},
    STYLE_FIELDS,
    {},
};

bool frame_check(const GridShape *shape, uint64_t n, Error *err) {
    if (n >= shape->grids)
        FAIL(err, ERR_NOT_FOUND,
             "there is no such frame; the file has %" PRIu64 ", numbered from 0", shape->grids);
    return true;
}

bool frame_settle(FrameOptions *options, const GridShape *shape, const Survey *survey, Error *err) {
    if ((uint64_t)options->channel >= shape->channels)
        FAIL(err, ERR_INVALID, "\"channel\" must be from 0 to %" PRIu64 " for these grids",
             shape->channels - 1);
    return picture_check((PictureSize){shape->width, shape->height}, &options->style, err) &&
           style_settle(&options->style, survey_range(survey, (size_t)options->channel),
                        survey->is_signed, err);
}

typedef struct {
    uint8_t *levels;
    uint32_t first, pixels; // the channel's elements
    Dtype dtype;
    Style style;
} Canvas;

static void paint(void *context, const uint32_t *indices, const uint32_t *words, size_t count) {
    const Canvas canvas = *(const Canvas *)context;
    for (size_t i = 0; i < count; i++) {
        uint32_t pixel = indices[i] - canvas.first;
        float value = grid_value(words[i], canvas.dtype);
        if (pixel < canvas.pixels && value != 0)
            canvas.levels[pixel] = style_level(&canvas.style, value);
    }
}

bool frame_png(ByteArray *png, const GridReader *reader, uint64_t n, const FrameOptions *options,
               Error *err) {
    const GridShape *shape = grid_reader_shape(reader);
    const uint32_t pixels = (uint32_t)(shape->width * shape->height);
    AUTO(free) uint8_t *levels = allocate(pixels, 1, err);
    Canvas canvas = {levels, (uint32_t)options->channel * pixels, pixels, shape->dtype,
                     options->style};
    return levels && grid_reader_visit(reader, n, paint, &canvas, err) &&
           picture_encode(png, levels, (PictureSize){shape->width, shape->height}, &options->style,
                          err);
}

static void scatter_floats(void *grid, const uint32_t *indices, const uint32_t *words,
                           size_t count) {
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)grid)[indices[i]] = words[i];
}

static void scatter_bytes(void *grid, const uint32_t *indices, const uint32_t *words,
                          size_t count) {
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)grid)[indices[i]] = (uint8_t)words[i];
}

bool frame_npy(ByteArray *npy, const GridReader *reader, uint64_t n, Error *err) {
    enum { HEADER_BYTES = 128, TEXT_BYTES = HEADER_BYTES - 10 }; // version 1.0
    const GridShape *shape = grid_reader_shape(reader);
    const bool bytes = shape->dtype == DTYPE_UINT8;
    npy->count = npy->capacity = HEADER_BYTES + grid_bytes(shape);
    TRY(npy->items = allocate(npy->count, 1, err));
    char text[TEXT_BYTES], header[HEADER_BYTES + 1];
    snprintf(text, sizeof text, "{'descr': '%s', 'fortran_order': False, 'shape': (%u, %u, %u)}",
             bytes ? "|u1" : "<f4", (unsigned)shape->channels, (unsigned)shape->height,
             (unsigned)shape->width);
    snprintf(header, sizeof header, "\x93NUMPY\1%c%c%c%-*s\n", 0, TEXT_BYTES, 0, TEXT_BYTES - 1,
             text);
    memcpy(npy->items, header, HEADER_BYTES);
    return grid_reader_visit(reader, n, bytes ? scatter_bytes : scatter_floats,
                             npy->items + HEADER_BYTES, err);
}
