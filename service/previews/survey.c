#include "service/previews/survey.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/random.h"
#include "common/text.h"

enum {
    STRETCHES = 16,         // of the file, each of which gives one frame
    CANDIDATES = 1024,      // in the middle of a stretch, of which the busiest is taken
    ENOUGH_BYTES = 8 << 20, // as stored; no more frames are read after that
    CHANNEL_VALUES = 4096,
    ALL_VALUES = 1 << 21,
};

// In this order, any first few stretches are spread over the file.
static const uint8_t stretch_order[STRETCHES] = {8, 4, 12, 0, 10, 2, 14, 6,
                                                 9, 1, 13, 5, 11, 3, 15, 7};

typedef struct {
    uint64_t frames[STRETCHES];
    size_t count;
    uint64_t largest_bytes;
} Choice;

static bool choose_frames(Choice *choice, const GridReader *reader, Error *err) {
    const uint64_t grids = grid_reader_shape(reader)->grids;
    *choice = (Choice){};
    for (uint64_t i = 0, bytes = 0; i < STRETCHES && bytes < ENOUGH_BYTES; i++) {
        uint64_t first = grids * stretch_order[i] / STRETCHES;
        uint64_t length = grids * (stretch_order[i] + 1U) / STRETCHES - first;
        size_t count = MIN(length, CANDIDATES), best = 0;
        first += (length - count) / 2;
        int64_t events[CANDIDATES];
        TRY(grid_reader_column(reader, events, "events", first, count, err));
        for (size_t k = 1; k < count; k++)
            best = events[k] > events[best] ? k : best;
        if (count == 0 || events[best] == 0)
            continue;
        choice->frames[choice->count++] = first + best;
        uint64_t stored = grid_reader_stored_bytes(reader, first + best);
        choice->largest_bytes = MAX(choice->largest_bytes, stored);
        bytes += stored;
    }
    return true;
}

static size_t values_a_channel(const GridShape *shape) {
    return MIN(CHANNEL_VALUES, ALL_VALUES / shape->channels);
}

uint64_t survey_work_bytes(const GridReader *reader, Error *err) {
    const GridShape *shape = grid_reader_shape(reader);
    Choice choice;
    TRY(choose_frames(&choice, reader, err));
    return choice.largest_bytes + shape->channels * (values_a_channel(shape) + 4) * sizeof(float);
}

// For each channel, a uniform sample of its active pixels' magnitudes.
typedef struct {
    Dtype dtype;
    uint32_t pixels;
    size_t room;
    float *values;  // [channels, room]
    uint64_t *seen; // [channels]
    bool negative;
    Random random;
} Reservoirs;

static void collect(void *context, const uint32_t *indices, const uint32_t *words, size_t count) {
    Reservoirs *sample = context;
    for (size_t i = 0; i < count; i++) {
        float value = grid_value(words[i], sample->dtype);
        if (value == 0 || !isfinite(value))
            continue;
        sample->negative |= value < 0;
        size_t channel = indices[i] / sample->pixels;
        uint64_t seen = sample->seen[channel]++;
        uint64_t place = seen < sample->room ? seen : random_below(&sample->random, seen + 1);
        if (place < sample->room)
            sample->values[channel * sample->room + place] = fabsf(value);
    }
}

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

// Three digits read well, and are the same number again after a trip through JSON.
static double peak_of(float *values, size_t count) {
    qsort(values, count, sizeof *values, compare_floats);
    double peak = colour_peak(values[(count - 1) * BULK_PERCENT / 100],
                              values[(count - 1) * COVERED_PERCENT / 100]);
    char text[16];
    snprintf(text, sizeof text, "%.3g", peak);
    return strtod(text, nullptr);
}

// A channel that the sample found empty takes the widest of the others' ranges.
static void find_peaks(Survey *survey, const Reservoirs *sample, double if_empty) {
    double widest = 0;
    for (size_t channel = 0; channel < survey->channels; channel++) {
        float *values = sample->values + channel * sample->room;
        size_t count = MIN(sample->seen[channel], sample->room);
        survey->peaks[channel] = count ? peak_of(values, count) : 0;
        widest = MAX(widest, survey->peaks[channel]);
    }
    for (size_t channel = 0; channel < survey->channels; channel++)
        if (survey->peaks[channel] == 0)
            survey->peaks[channel] = widest > 0 ? widest : if_empty;
}

// The value after `key`, which has its quotes and colon and so cannot lie within a string. A spec
// may list millions of times, and is not parsed whole.
static json_t *spec_value(const char *spec, const char *key) {
    const char *at = strstr(spec, key);
    return at ? json_loads(at + strlen(key), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, nullptr)
              : nullptr;
}

static bool read_spec(Survey *survey, const GridReader *reader, Error *err) {
    AUTO(free) char *spec = grid_reader_spec(reader, err);
    TRY(spec);
    json_auto_t *name = spec_value(spec, "\"representation\":");
    json_auto_t *values = spec_value(spec, "\"values\":");
    snprintf(survey->representation, sizeof survey->representation, "%s",
             json_string_value(name) ?: "");
    text_printable(survey->representation);
    survey->is_signed = strcmp(survey->representation, "voxel") == 0 ||
                        strcmp(json_string_value(values) ?: "", "raw") == 0;
    survey->listed_ends = strstr(spec, "\"ends_us\":");
    return true;
}

Survey *survey_make(const GridReader *reader, Error *err) {
    const GridShape *shape = grid_reader_shape(reader);
    const size_t room = values_a_channel(shape);
    AUTO(free) Survey *survey = allocate(1, survey_size(shape->channels), err);
    AUTO(free) float *values = allocate(shape->channels * room, sizeof *values, err);
    AUTO(free) uint64_t *seen = allocate(shape->channels, sizeof *seen, err);
    Choice choice;
    TRY(survey && values && seen && read_spec(survey, reader, err) &&
        choose_frames(&choice, reader, err));
    Reservoirs sample = {.dtype = shape->dtype,
                         .pixels = (uint32_t)(shape->height * shape->width),
                         .room = room,
                         .values = values,
                         .seen = seen};
    for (size_t i = 0; i < choice.count; i++)
        TRY(grid_reader_visit(reader, choice.frames[i], collect, &sample, err));
    survey->channels = shape->channels;
    survey->is_signed |= sample.negative;
    find_peaks(survey, &sample, shape->dtype == DTYPE_UINT8 ? UINT8_MAX : 1);
    return TAKE(survey);
}
