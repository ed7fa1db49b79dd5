// A picture is one level for each pixel: 0 where it is empty, and else 1 to 255 along a colour map.
#pragma once

#include "service/options/fields.h"
#include "storage/sparse_deflate.h"

enum { MAX_PICTURE_PIXELS = 1 << 26, MAX_PICTURE_SCALE = 8, TOP_LEVEL = 255 };

typedef enum { COLORMAP_VIRIDIS, COLORMAP_MAGMA, COLORMAP_GRAY, COLORMAP_DIVERGING } Colormap;
extern const char *const colormap_names[];

static inline Colormap colormap_default(bool is_signed) {
    return is_signed ? COLORMAP_DIVERGING : COLORMAP_VIRIDIS;
}

// The values at the two ends of the colour map.
typedef struct {
    double min, max;
} ColourRange;

// The top of a default range, from two percentiles of the active pixels' magnitudes. It leaves out
// hot pixels even in a quiet scene, where they may be up to a tenth of the active ones.
enum { BULK_PERCENT = 90, COVERED_PERCENT = 99 };
static inline double colour_peak(double bulk, double covered) {
    return MIN(covered, 4 * bulk);
}

// How a picture is drawn. It must be the first member of the struct that STYLE_FIELDS fill.
typedef struct {
    Colormap colormap;
    int64_t scale;
    double min, max;
    bool has_colormap, has_min, has_max;
} Style;

// clang-format off
#define STYLE_FIELDS                                                                               \
    {FIELD(Style, colormap, FIELD_CHOICE), .choices = colormap_names,                              \
     .help = "the colours (default: diverging for signed values, else viridis)"},                  \
    {FIELD(Style, scale, FIELD_INTEGER), .fallback = "1", .min = 1, .max = MAX_PICTURE_SCALE,      \
     .help = "draw each pixel this many times as wide and as high"},                               \
    {FIELD(Style, min, FIELD_NUMBER), .min = -1e38, .max = 1e38,                                   \
     .help = "the value at the bottom of the colour map (default: from the data)"},                \
    {FIELD(Style, max, FIELD_NUMBER), .min = -1e38, .max = 1e38,                                   \
     .help = "the value at the top of the colour map (default: from the data)"}
// clang-format on

// fields_parse() for a struct that starts with a Style.
bool style_parse(void *options, const Field *fields, const json_t *given, Error *err);
// Fills in what was not given.
bool style_settle(Style *style, ColourRange range, bool is_signed, Error *err);

// Of a pixel that is not empty. NaN gets the lowest.
static inline uint8_t style_level(const Style *style, double value) {
    double place = (value - style->min) / (style->max - style->min);
    place = place > 0 ? place : 0;
    return (uint8_t)(1.5 + (TOP_LEVEL - 1) * MIN(place, 1));
}

typedef struct {
    size_t width, height;
} PictureSize;

// ERR_LIMIT if the picture would have more than MAX_PICTURE_PIXELS.
bool picture_check(PictureSize size, const Style *style, Error *err);
// The most memory that the levels and the PNG take, if at most `active` pixels are not empty.
uint64_t picture_bytes(PictureSize size, const Style *style, uint64_t active);
// Fills the empty `png`. levels: [height, width].
bool picture_encode(ByteArray *png, const uint8_t *levels, PictureSize size, const Style *style,
                    Error *err);
