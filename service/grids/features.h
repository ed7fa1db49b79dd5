// The named numbers that an event can bring to a model, as an input or as a target. Each starts
// afresh in every window, and none depends on the window's duration. docs/method.md defines them.
#pragma once

#include "service/grids/groups.h"

typedef enum {
    FEATURE_U,
    FEATURE_POLARITY,
    // Those from here on describe the event's pixel over the whole window.
    FEATURE_OFF_EARLY,
    FEATURE_OFF_MIDDLE,
    FEATURE_OFF_LATE,
    FEATURE_ON_EARLY,
    FEATURE_ON_MIDDLE,
    FEATURE_ON_LATE,
    FEATURE_EDGE_0,
    FEATURE_EDGE_45,
    FEATURE_EDGE_90,
    FEATURE_EDGE_135,
    FEATURE_COUNT
} Feature;

extern const char *const feature_names[FEATURE_COUNT];

typedef struct {
    int count;
    Feature items[FEATURE_COUNT];
} FeatureList;

// Whether it is u alone, as in the paper.
static inline bool features_are_time(const FeatureList *list) {
    return list->count == 1 && list->items[0] == FEATURE_U;
}

// Refuses a name that is unknown, or is in the list already.
bool features_add(FeatureList *list, const char *name, Error *err);

// Computes the list, which must outlive the result.
Features features_of(const FeatureList *list);
