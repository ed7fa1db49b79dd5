#include "service/grids/features.h"

#include <stdio.h>
#include <string.h>

#include "service/grids/features_pixels.h"

const char *const feature_names[FEATURE_COUNT] = {
    [FEATURE_U] = "u",
    [FEATURE_POLARITY] = "polarity",
    [FEATURE_OFF_COUNT] = "off_count",
    [FEATURE_ON_COUNT] = "on_count",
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

static void fill_column(float *column, size_t stride, Feature feature, const Slice *slice,
                        const Pixels *pixels) {
    Timing timing = slice_timing(slice);
    for (size_t i = 0; i < slice->count; i++) {
        const Event *event = &slice->events[i];
        column[i * stride] =
            feature == FEATURE_U ? timing_u(timing, event->t_us)
            : feature == FEATURE_POLARITY
                ? 2 * (float)event->on - 1
                : pixels->items[pixels->of_event[i]].values[feature - FEATURE_OFF_COUNT];
    }
}

static bool compute(float *rows, const Slice *slice, const void *context, Surface *surface,
                    Error *err) {
    const FeatureList *list = context;
    AUTO(pixels) Pixels pixels = {0};
    if (holds(list, FEATURE_OFF_COUNT, FEATURE_EDGE_135))
        TRY(pixels_describe(&pixels, slice, surface, err));
    for (int i = 0; i < list->count; i++)
        fill_column(rows + i, (size_t)list->count, list->items[i], slice, &pixels);
    return true;
}

Features features_of(const FeatureList *list) {
    if (features_are_time(list))
        return time_features;
    return (Features){(size_t)list->count, compute, list};
}
