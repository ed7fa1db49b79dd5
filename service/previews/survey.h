// What holds for all frames of a grids.h5. It is found from a sample of bounded size, and is the
// same each time.
#pragma once

#include "service/previews/picture.h"
#include "storage/grid_reader.h"

typedef struct {
    char representation[32];
    bool is_signed;
    bool listed_ends; // the windows are those of `ends_us`, and so in any order
    size_t channels;
    double peaks[]; // for each channel: the top of its default range
} Survey;

static inline size_t survey_size(size_t channels) {
    return sizeof(Survey) + channels * sizeof(double);
}

// The most memory that survey_make() takes for a file that this program wrote.
uint64_t survey_work_bytes(const GridReader *reader, Error *err);
// Released with free().
Survey *survey_make(const GridReader *reader, Error *err);

static inline ColourRange survey_range(const Survey *survey, size_t channel) {
    return (ColourRange){survey->is_signed ? -survey->peaks[channel] : 0, survey->peaks[channel]};
}
