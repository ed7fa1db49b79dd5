#include "service/grids/features.h"

#include <stdio.h>
#include <string.h>

#include "service/grids/features_pixels.h"

const char *const feature_names[FEATURE_COUNT] = {
    [FEATURE_U] = "u",
    [FEATURE_POLARITY] = "polarity",
    [FEATURE_OFF_EARLY] = "off_early",
    [FEATURE_OFF_MIDDLE] = "off_middle",
    [FEATURE_OFF_LATE] = "off_late",
    [FEATURE_ON_EARLY] = "on_early",
    [FEATURE_ON_MIDDLE] = "on_middle",
    [FEATURE_ON_LATE] = "on_late",
    [FEATURE_EDGE_0] = "edge_0",
    [FEATURE_EDGE_45] = "edge_45",
    [FEATURE_EDGE_90] = "edge_90",
    [FEATURE_EDGE_135] = "edge_135",
};

static bool holds(const FeatureList *list, Feature first, Feature last) {
    for (int i = 0; i < list->count; i++)
        if (list->items[i] >= first && list->items[i] <= last)
            return true;
    return false;
}

bool features_add(FeatureList *list, const char *name, Error *err) {
    char known[16 * FEATURE_COUNT] = "";
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++) {
        if (strcmp(name, feature_names[feature]) == 0) {
            if (holds(list, feature, feature))
                FAIL(err, ERR_INVALID, "the feature \"%s\" is named twice", name);
            list->items[list->count++] = feature;
            return true;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "",
                 feature_names[feature]);
    }
    FAIL(err, ERR_INVALID, "unknown feature \"%.80s\"; the features are: %s", name, known);
}

static inline float value_of(Feature feature, size_t i, const Slice *slice, Timing timing,
                             const Pixels *pixels) {
    if (feature == FEATURE_U)
        return timing_u(timing, slice->events[i].t_us);
    if (feature == FEATURE_POLARITY)
        return 2 * (float)slice->events[i].on - 1;
    size_t p = pixels->of_event[i];
    return feature < FEATURE_EDGE_0 ? pixels->bins[p * PIXEL_BINS + feature - FEATURE_OFF_EARLY]
                                    : pixels->items[p].edges[feature - FEATURE_EDGE_0];
}

static void fill_column(float *column, size_t stride, Feature feature, const Slice *slice,
                        const Pixels *pixels) {
    Timing timing = slice_timing(slice);
    for (size_t i = 0; i < slice->count; i++)
        column[i * stride] = value_of(feature, i, slice, timing, pixels);
}

static bool compute(float *rows, const Slice *slice, const void *context, Surface *surface,
                    Error *err) {
    const FeatureList *list = context;
    AUTO(pixels) Pixels pixels = {};
    if (holds(list, FEATURE_OFF_EARLY, FEATURE_EDGE_135))
        TRY(pixels_describe(&pixels, slice, surface, err));
    if (holds(list, FEATURE_OFF_EARLY, FEATURE_ON_LATE))
        TRY(pixels_add_bins(&pixels, slice, err));
    for (int i = 0; i < list->count; i++)
        fill_column(rows + i, (size_t)list->count, list->items[i], slice, &pixels);
    return true;
}

Features features_of(const FeatureList *list) {
    if (features_are_time(list))
        return time_features;
    return (Features){(size_t)list->count, compute, list};
}
