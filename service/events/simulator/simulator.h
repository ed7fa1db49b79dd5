// An event camera that films a synthetic scene. Its memory follows the sensor, not the length.
#pragma once

#include "service/options/fields.h"
#include "storage/event_file.h"

typedef struct {
    int64_t width, height;
    int64_t duration_us, events; // it stops at whichever comes first; either may be FIELD_UNSET
    int64_t seed;
    int64_t shapes;
    double speed, background_speed; // peaks, in pixels a second
    double threshold, mismatch;
    int64_t refractory_us;
    double noise_hz;
    int64_t hot_pixels;
} SimulatorOptions;

extern const Field simulator_fields[];

// Takes the next events in time order, perhaps none, and how much of the whole is done with them.
typedef bool (*EventConsumer)(void *context, const Event *events, size_t count, double fraction,
                              Error *err);

// Time starts at 0. The same options give the same events, and a shorter run is the start of a
// longer one.
bool simulate(const SimulatorOptions *options, EventConsumer consume, void *context, Error *err);
