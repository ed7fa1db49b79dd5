// An empty pixel is palette entry 0, so a PNG's rows are a mostly zero array like a grid, and are
// compressed in the same way, at a cost that follows the active pixels.
#include "service/previews/picture.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

#include "common/limits.h"

const char *const colormap_names[] = {"viridis", "magma", "gray", "diverging", nullptr};

// Evenly spaced colours, with straight lines between them. None is black, which marks empty pixels:
// magma and gray start above their darkest shades.
static const struct {
    unsigned count;
    uint32_t colours[9];
} anchors[] = {
    [COLORMAP_VIRIDIS] = {9,
                          {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962,
                           0xaddc30, 0xfde725}},
    [COLORMAP_MAGMA] = {8,
                        {0x1d1147, 0x51127c, 0x822681, 0xb73779, 0xe75263, 0xfc8961, 0xfec488,
                         0xfcfdbf}},
    [COLORMAP_GRAY] = {2, {0x282828, 0xffffff}},
    [COLORMAP_DIVERGING] = {7,
                            {0xa8dcff, 0x55aaf5, 0x3272c0, 0x383838, 0xb8552a, 0xf08c3c, 0xffd08a}},
};

bool style_parse(void *options, const Field *fields, const json_t *given, Error *err) {
    json_auto_t *parsed = fields_parse(options, fields, given, err);
    TRY(parsed);
    Style *style = options;
    style->has_colormap = json_object_get(parsed, "colormap");
    style->has_min = json_object_get(parsed, "min");
    style->has_max = json_object_get(parsed, "max");
    return true;
}

bool style_settle(Style *style, ColourRange range, bool is_signed, Error *err) {
    style->colormap = style->has_colormap ? style->colormap : colormap_default(is_signed);
    style->min = style->has_min ? style->min : range.min;
    style->max = style->has_max ? style->max : range.max;
    if (style->min >= style->max)
        FAIL(err, ERR_INVALID, "\"min\" (%g) must be less than \"max\" (%g)", style->min,
             style->max);
    return true;
}

bool picture_check(PictureSize size, const Style *style, Error *err) {
    size_t width = size.width * (size_t)style->scale, height = size.height * (size_t)style->scale;
    if (width * height > MAX_PICTURE_PIXELS)
        FAIL(err, ERR_LIMIT,
             "a picture of %zu x %zu is past the limit of %d pixels; lower \"scale\"", width,
             height, MAX_PICTURE_PIXELS);
    return true;
}

// An active pixel makes at most two bytes that are not zero, and each takes under 4 with its gap.
uint64_t picture_bytes(PictureSize size, const Style *style, uint64_t active) {
    uint64_t pixels = size.width * size.height, scale = (uint64_t)style->scale;
    return pixels + MIN(8 * active, 2 * scale * pixels) + 32 * scale * size.height;
}

static void make_palette(uint8_t palette[TOP_LEVEL + 1][3], Colormap colormap) {
    const unsigned steps = TOP_LEVEL - 1, spans = anchors[colormap].count - 1;
    for (unsigned step = 0; step <= steps; step++) {
        unsigned span = MIN(step * spans / steps, spans - 1), along = step * spans - span * steps;
        const uint32_t *ends = anchors[colormap].colours + span;
        for (unsigned part = 0, shift = 16; part < 3; part++, shift -= 8)
            palette[step + 1][part] = (uint8_t)(((ends[0] >> shift & 255) * (steps - along) +
                                                 (ends[1] >> shift & 255) * along + steps / 2) /
                                                steps);
    }
}

static bool append(ByteArray *png, const void *data, size_t size, Error *err) {
    TRY(RESERVE(*png, png->count + size, err));
    memcpy(png->items + png->count, data, size);
    png->count += size;
    return true;
}

// Returns where the chunk's type is, or 0.
static size_t begin_chunk(ByteArray *png, const char *type, Error *err) {
    TRY(append(png, &(uint32_t){}, 4, err) && append(png, type, 4, err));
    return png->count - 4;
}

static bool end_chunk(ByteArray *png, size_t start, Error *err) {
    uint32_t length = htobe32((uint32_t)(png->count - start - 4));
    memcpy(png->items + start - 4, &length, 4);
    uint32_t crc = htobe32((uint32_t)crc32_z(0, png->items + start, png->count - start));
    return append(png, &crc, 4, err);
}

static bool add_chunk(ByteArray *png, const char *type, const void *data, size_t size, Error *err) {
    size_t start = begin_chunk(png, type, err);
    return start && append(png, data, size, err) && end_chunk(png, start, err);
}

enum { FILTER_SUB = 1, FILTER_UP = 2 };

// The bytes of a filtered row that are not zero. Its byte 0 names the filter.
typedef struct {
    size_t count;
    uint32_t places[MAX_SENSOR_SIDE + 2];
    float bytes[MAX_SENSOR_SIDE + 2];
} Row;

static void add_byte(Row *row, size_t place, uint8_t byte) {
    row->places[row->count] = (uint32_t)place;
    row->bytes[row->count] = byte;
    row->count += byte != 0;
}

// A magnified row is stored as differences, which are zero within a pixel.
static void filter_row(Row *row, const uint8_t *levels, size_t width, size_t scale) {
    row->count = 0;
    add_byte(row, 0, scale > 1 ? FILTER_SUB : 0);
    uint8_t left = 0, keep = scale > 1 ? UINT8_MAX : 0;
    for (size_t x = 0; x < width;) {
        size_t end = MIN(x + sizeof(uint64_t), width);
        if (!left && end - x == sizeof(uint64_t) &&
            memcmp(levels + x, &(uint64_t){}, sizeof(uint64_t)) == 0)
            x = end;
        for (; x < end; x++) {
            add_byte(row, 1 + x * scale, (uint8_t)(levels[x] - left));
            left = levels[x] & keep;
        }
    }
}

static bool add_rows(ByteArray *png, const uint8_t *levels, PictureSize size, size_t scale,
                     Error *err) {
    const size_t row_bytes = 1 + size.width * scale, rows = size.height * scale;
    AUTO(free) Row *row = NEW(Row, err);
    SparseDeflate stream;
    TRY(row && sparse_deflate_begin(&stream, png, rows * row_bytes, 1, err));
    for (size_t y = 0; y < rows; y++) {
        if (y % scale == 0) {
            filter_row(row, levels + y / scale * size.width, size.width, scale);
        } else { // the same as the row above
            row->count = 0;
            add_byte(row, 0, FILTER_UP);
        }
        TRY(sparse_deflate_put(&stream, y * row_bytes, row->places, row->bytes, 1, row->count,
                               err));
    }
    return sparse_deflate_end(&stream, err);
}

bool picture_encode(ByteArray *png, const uint8_t *levels, PictureSize size, const Style *style,
                    Error *err) {
    const size_t scale = (size_t)style->scale;
    const struct __attribute__((packed)) {
        uint32_t width, height;
        uint8_t bits, colour_type, methods[3];
    } header = {htobe32((uint32_t)(size.width * scale)), htobe32((uint32_t)(size.height * scale)),
                .bits = 8, .colour_type = 3};
    uint8_t palette[TOP_LEVEL + 1][3] = {{}};
    make_palette(palette, style->colormap);
    TRY(append(png, "\x89PNG\r\n\x1a\n", 8, err) &&
        add_chunk(png, "IHDR", &header, sizeof header, err) &&
        add_chunk(png, "PLTE", palette, sizeof palette, err));
    size_t start = begin_chunk(png, "IDAT", err);
    return start && add_rows(png, levels, size, scale, err) && end_chunk(png, start, err) &&
           add_chunk(png, "IEND", "", 0, err);
}
