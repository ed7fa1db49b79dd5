#include "service/events/simulator/simulator_scene.h"

#include <math.h>
#include <string.h>

// One texture tiles the plane. Its rows repeat their start, so that a run never wraps.
enum { TILE = 512, TILE_STRIDE = TILE + 2 * RUN_PIXELS, TILE_PATCHES = 4000 };

// Around a shape: half the blur, and the step by which it may just have moved.
#define MARGIN_PIXELS (1.5F * EDGE_PIXELS)

// A box with rounded corners, turned by an angle: discs, bars and rectangles are all of this kind.
typedef struct {
    float half_length, half_width, corner, cos, sin;
} Outline;

// One coordinate of a path: centre + reach * sin(phase + rate * t).
typedef struct {
    double centre, reach, phase, rate_per_us;
} Swing;

typedef struct {
    Outline outline;
    Swing path_x, path_y;
    float level, contrast;    // its level is level + contrast * texture
    int texture_x, texture_y; // its own part of the tile
    float x, y;               // where it is now
} Body;

struct Scene {
    int runs;
    bool background_moves, at_start;
    Body background;
    int shape_count;
    Body shapes[MAX_SHAPES]; // back to front
    float tile[TILE][TILE_STRIDE];
};

static float between(Random *random, double low, double high) {
    return (float)random_between(random, low, high);
}

static Outline random_outline(Random *random, float size) {
    float angle = between(random, 0, M_PI), half_width = size * between(random, 0.25, 1);
    float roundness = random_below(random, 2) ? 1 : between(random, 0, 0.3);
    return (Outline){size, half_width, half_width * roundness, cosf(angle), sinf(angle)};
}

static float reach_x(const Outline *o) {
    return fabsf(o->cos) * o->half_length + fabsf(o->sin) * o->half_width + MARGIN_PIXELS;
}

static float reach_y(const Outline *o) {
    return fabsf(o->sin) * o->half_length + fabsf(o->cos) * o->half_width + MARGIN_PIXELS;
}

// max(value, 0), in a form that needs no branch.
static inline float positive_part(float value) {
    return 0.5F * (value + fabsf(value));
}

// How much of the pixel at (dx, dy) from its centre the outline covers, from 0 to 1.
static inline float coverage(Outline o, float dx, float dy) {
    float radius = o.corner + EDGE_PIXELS;
    float along = positive_part(fabsf(o.cos * dx + o.sin * dy) - o.half_length + radius);
    float across = positive_part(fabsf(o.cos * dy - o.sin * dx) - o.half_width + radius);
    float inside = 0.5F + (radius - sqrtf(along * along + across * across)) * (1 / EDGE_PIXELS);
    return 1 - positive_part(1 - positive_part(inside));
}

static void paint_patch(Scene *scene, Random *random) {
    // Many small patches and a few large ones, as in natural images.
    Outline outline = random_outline(random, 2 * expf(between(random, 0, 2)));
    int centre_x = (int)random_below(random, TILE), centre_y = (int)random_below(random, TILE);
    float level = between(random, -1, 1), slope = between(random, -0.4, 0.4) / outline.half_length;
    int columns = (int)reach_x(&outline), rows = (int)reach_y(&outline);
    for (int dy = -rows; dy <= rows; dy++)
        for (int dx = -columns; dx <= columns; dx++) {
            float *texel = &scene->tile[(centre_y + dy) & (TILE - 1)][(centre_x + dx) & (TILE - 1)];
            *texel +=
                coverage(outline, (float)dx, (float)dy) * (level + slope * (float)dx - *texel);
        }
}

static void paint_tile(Scene *scene, Random *random) {
    for (int i = 0; i < TILE_PATCHES; i++)
        paint_patch(scene, random);
    for (int y = 0; y < TILE; y++)
        memcpy(&scene->tile[y][TILE], scene->tile[y], (TILE_STRIDE - TILE) * sizeof(float));
}

// Across `extent` pixels. Two of them together stay at or below `speed`.
static Swing random_swing(Random *random, double extent, double speed) {
    Swing swing = {.centre = extent * random_between(random, 0.35, 0.65)};
    swing.reach = MAX(extent, 8) * random_between(random, 0.25, 0.45);
    swing.phase = random_between(random, 0, 2 * M_PI);
    swing.rate_per_us = 1e-6 * speed * M_SQRT1_2 * random_between(random, 0.5, 1) / swing.reach;
    return swing;
}

static Body random_body(Random *random, const SimulatorOptions *options, double speed) {
    // One draw a statement: the order within an initialiser is the compiler's choice.
    Body body = {};
    float side = sqrtf((float)(options->width * options->height));
    body.outline = random_outline(random, 1 + side * between(random, 0.06, 0.2));
    body.path_x = random_swing(random, (double)options->width, speed);
    body.path_y = random_swing(random, (double)options->height, speed);
    body.level = between(random, 0.4, 1.1);
    body.level *= random_below(random, 2) ? 1.0F : -1.0F;
    body.contrast = between(random, 0.3, 0.7);
    body.texture_x = (int)random_below(random, TILE);
    body.texture_y = (int)random_below(random, TILE);
    return body;
}

Scene *scene_create(const SimulatorOptions *options, Random *random, Error *err) {
    Scene *scene = NEW(Scene, err);
    TRY(scene);
    scene->runs = runs_in_row(options->width);
    paint_tile(scene, random);
    scene->background_moves = options->background_speed > 0;
    scene->background = random_body(random, options, options->background_speed);
    scene->background.level = 0;
    scene->background.contrast = 0.4F;
    while (scene->shape_count < options->shapes)
        scene->shapes[scene->shape_count++] = random_body(random, options, options->speed);
    return scene;
}

void scene_free(Scene *scene) {
    free(scene);
}

static float swing_at(const Swing *swing, int64_t t_us) {
    return (float)(swing->centre +
                   swing->reach * sin(swing->phase + swing->rate_per_us * (double)t_us));
}

static void move(Body *body, int64_t t_us) {
    body->x = swing_at(&body->path_x, t_us);
    body->y = swing_at(&body->path_y, t_us);
}

void scene_set_time(Scene *scene, int64_t t_us) {
    scene->at_start = t_us == 0;
    move(&scene->background, t_us);
    for (int i = 0; i < scene->shape_count; i++)
        move(&scene->shapes[i], t_us);
}

// A body's texture along one row. A body does not turn, so the bilinear weights are the same at
// every pixel.
typedef struct {
    const float *upper, *lower;
    int shift;
    float level, weights[4];
} TextureRow;

static TextureRow texture_row(const Scene *scene, const Body *body, int y) {
    float left = floorf(-body->x), top = floorf(-body->y);
    float fx = -body->x - left, fy = -body->y - top, c = body->contrast;
    int row = y + (int)top + body->texture_y;
    return (TextureRow){
        .upper = scene->tile[row & (TILE - 1)],
        .lower = scene->tile[(row + 1) & (TILE - 1)],
        .shift = (int)left + body->texture_x,
        .level = body->level,
        .weights = {c * (1 - fx) * (1 - fy), c * fx * (1 - fy), c * (1 - fx) * fy, c * fx * fy}};
}

static inline void sample_run(float *restrict levels, TextureRow row, int x) {
    int column = (x + row.shift) & (TILE - 1);
    const float *upper = row.upper + column, *lower = row.lower + column, *w = row.weights;
    for (int i = 0; i < RUN_PIXELS; i++)
        levels[i] = row.level + w[0] * upper[i] + w[1] * upper[i + 1] + w[2] * lower[i] +
                    w[3] * lower[i + 1];
}

typedef struct {
    int first, end;
} RunRange;

// The runs of row y that a shape may touch: where its two pairs of sides overlap.
static RunRange runs_under(const Scene *scene, const Body *shape, int y) {
    const Outline *o = &shape->outline;
    float dy = (float)y - shape->y;
    if (fabsf(dy) > reach_y(o))
        return (RunRange){0, 0};
    float low = -reach_x(o), high = -low;
    const float sides[2][3] = {{o->cos, o->sin, o->half_length}, {-o->sin, o->cos, o->half_width}};
    for (int i = 0; i < 2; i++)
        if (fabsf(sides[i][0]) > 1e-3F) {
            float middle = -sides[i][1] * dy / sides[i][0];
            float half = (sides[i][2] + MARGIN_PIXELS) / fabsf(sides[i][0]);
            low = MAX(low, middle - half);
            high = MIN(high, middle + half);
        }
    return (RunRange){MAX((int)(shape->x + low) / RUN_PIXELS, 0),
                      MIN((int)(shape->x + high + RUN_PIXELS) / RUN_PIXELS, scene->runs)};
}

static void draw_shape(float *restrict levels, const Scene *scene, const Body *shape, RunRange runs,
                       int y) {
    TextureRow row = texture_row(scene, shape, y);
    Outline outline = shape->outline;
    float dy = (float)y - shape->y;
    for (int x = runs.first * RUN_PIXELS; x < runs.end * RUN_PIXELS; x += RUN_PIXELS) {
        float own[RUN_PIXELS], *run = levels + x, dx = (float)x - shape->x;
        sample_run(own, row, x);
        for (int i = 0; i < RUN_PIXELS; i++)
            run[i] += coverage(outline, dx + (float)i, dy) * (own[i] - run[i]);
    }
}

void scene_render_row(float *levels, bool *rendered, const Scene *scene, int y) {
    RunRange under[MAX_SHAPES];
    memset(rendered, scene->background_moves || scene->at_start, (size_t)scene->runs);
    int shape_count = scene->shape_count;
    for (int i = 0; i < shape_count; i++) {
        under[i] = runs_under(scene, &scene->shapes[i], y);
        for (int run = under[i].first; run < under[i].end; run++)
            rendered[run] = true;
    }
    TextureRow background = texture_row(scene, &scene->background, y);
    for (int run = 0, x = 0; run < scene->runs; run++, x += RUN_PIXELS)
        if (rendered[run])
            sample_run(levels + x, background, x);
    for (int i = 0; i < shape_count; i++)
        if (under[i].first < under[i].end)
            draw_shape(levels, scene, &scene->shapes[i], under[i], y);
}
