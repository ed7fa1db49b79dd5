// What the simulated camera looks at: textured shapes that move over a textured background. A
// level is the natural logarithm of the brightness.
#pragma once

#include "common/random.h"
#include "service/events/simulator/simulator.h"

// Pixels are rendered in runs of this many, so that every loop has a fixed length and vectorises.
enum { RUN_PIXELS = 16, MAX_SHAPES = 256 };

// The lens blurs an outline over this width, and nothing moves further in one step.
#define EDGE_PIXELS 1.5F

typedef struct Scene Scene;

Scene *scene_create(const SimulatorOptions *options, Random *random, Error *err);
void scene_free(Scene *scene);
DEFINE_AUTO(Scene, scene_free)

void scene_set_time(Scene *scene, int64_t t_us);

// Renders those runs of row y that may have changed since the time set before, given that nothing
// moved by more than EDGE_PIXELS, and marks them in `rendered`. At time 0 it renders them all.
// levels: [runs * RUN_PIXELS], rendered: [runs], with enough runs to cover the sensor's width.
void scene_render_row(float *levels, bool *rendered, const Scene *scene, int y);

static inline int runs_in_row(int64_t width) {
    return (int)((width + RUN_PIXELS - 1) / RUN_PIXELS);
}
