// The sensor. Time advances in steps in which the scene moves by about a pixel. A pixel fires
// each time that its level has moved by its threshold, at a time interpolated within the step.
#include "service/events/simulator/simulator.h"

#include <math.h>
#include <string.h>

#include "common/limits.h"
#include "service/events/simulator/simulator_scene.h"

enum {
    DEFAULT_DURATION_US = 1000000,
    MAX_STEP_US = 10000,
    MAX_SILENT_STEPS = 100000, // before a run that only a count of events can end is given up
    MAX_HOT_PIXELS = 1000,
    HOT_PIXEL_HZ = 500,
    GAIN_COUNT = 1 << 14,
    GAIN_ROW_SHIFT = 6151, // odd, so that every row starts elsewhere among the gains
};

#define OPTION(member, kind) FIELD(SimulatorOptions, member, kind)
const Field simulator_fields[] = {
    {OPTION(width, FIELD_INTEGER), .fallback = "346", .min = 1, .max = MAX_SENSOR_SIDE,
     .help = "of the sensor, in pixels"},
    {OPTION(height, FIELD_INTEGER), .fallback = "260", .min = 1, .max = MAX_SENSOR_SIDE,
     .help = "of the sensor, in pixels"},
    {OPTION(duration_us, FIELD_INTEGER), .min = 1, .max = 0x1p53,
     .help = "stop at this time (default: a second, unless \"events\" is given)"},
    {OPTION(events, FIELD_INTEGER), .min = 1, .max = 0x1p53, .help = "stop after this many events"},
    {OPTION(seed, FIELD_INTEGER), .fallback = "0", .min = 0, .max = 0x1p53,
     .help = "picks the scene, the sensor's flaws and the noise"},
    {OPTION(shapes, FIELD_INTEGER), .fallback = "6", .min = 0, .max = MAX_SHAPES,
     .help = "how many shapes move"},
    {OPTION(speed, FIELD_NUMBER), .fallback = "400", .min = 0, .max = 1e5,
     .help = "the shapes' top speed, in pixels a second"},
    {OPTION(background_speed, FIELD_NUMBER), .fallback = "0", .min = 0, .max = 1e5,
     .help = "the background's top speed, as when the camera pans"},
    {OPTION(threshold, FIELD_NUMBER), .fallback = "0.2", .min = 0.02, .max = 2,
     .help = "the change in log brightness that fires an event"},
    {OPTION(mismatch, FIELD_NUMBER), .fallback = "0.1", .min = 0, .max = 0.25,
     .help = "the standard deviation of the pixels' thresholds, as a share of the mean"},
    {OPTION(refractory_us, FIELD_INTEGER), .fallback = "50", .min = 0, .max = 1e6,
     .help = "how long a pixel is blind after an event"},
    {OPTION(noise_hz, FIELD_NUMBER), .fallback = "0.5", .min = 0, .max = 1000,
     .help = "background noise, in events a second for each pixel"},
    {OPTION(hot_pixels, FIELD_INTEGER), .fallback = "0", .min = 0, .max = MAX_HOT_PIXELS,
     .help = "pixels that fire 500 ON events a second by themselves"},
    {},
};

typedef struct {
    float level[RUN_PIXELS];
    float charge[RUN_PIXELS]; // the change since the last event, in thresholds: within (-1, 1)
} PixelRun;

// An event within the current step.
typedef struct {
    uint16_t x, y, offset_us, on;
} Spike;

typedef struct {
    const SimulatorOptions *options;
    Random random;
    Scene *scene;
    int runs, step_us;
    PixelRun *pixels;   // [height, runs]
    uint32_t *fired_us; // [height, width]: the low bits of each pixel's last event time
    ARRAY(Spike) spikes;
    ARRAY(Event) events;
    Spike hot_pixels[MAX_HOT_PIXELS];
    float gains[GAIN_COUNT + MAX_SENSOR_SIDE]; // 1 / threshold
    float levels[MAX_SENSOR_SIDE];             // of the row at hand
    bool rendered[MAX_SENSOR_SIDE / RUN_PIXELS];
    size_t starts[MAX_STEP_US + 1];
} Sensor;

static void sensor_free(Sensor *sensor) {
    scene_free(sensor->scene);
    free(sensor->pixels);
    free(sensor->fired_us);
    free(sensor->spikes.items);
    free(sensor->events.items);
    free(sensor);
}
DEFINE_AUTO(Sensor, sensor_free)

static Spike random_pixel(Sensor *sensor) {
    Spike spike = {};
    spike.x = (uint16_t)random_below(&sensor->random, (uint64_t)sensor->options->width);
    spike.y = (uint16_t)random_below(&sensor->random, (uint64_t)sensor->options->height);
    return spike;
}

static void draw_flaws(Sensor *sensor) {
    const SimulatorOptions *options = sensor->options;
    for (size_t i = 0; i < COUNT_OF(sensor->gains); i++) {
        double bell = 0; // three uniform draws: variance 1, and never past 3
        for (int draw = 0; draw < 3; draw++)
            bell += random_between(&sensor->random, -1, 1);
        sensor->gains[i] = (float)(1 / (options->threshold * (1 + options->mismatch * bell)));
    }
    for (int i = 0; i < options->hot_pixels; i++) {
        sensor->hot_pixels[i] = random_pixel(sensor);
        sensor->hot_pixels[i].on = 1;
    }
}

// The pixels start part charged, as if the camera had been running.
static void expose_first(Sensor *sensor) {
    const SimulatorOptions *options = sensor->options;
    scene_set_time(sensor->scene, 0);
    PixelRun *run = sensor->pixels;
    for (int y = 0; y < options->height; y++) {
        scene_render_row(sensor->levels, sensor->rendered, sensor->scene, y);
        for (int x = 0; x < options->width; x += RUN_PIXELS, run++)
            for (int i = 0; i < RUN_PIXELS; i++) {
                run->level[i] = sensor->levels[x + i];
                run->charge[i] = (float)random_between(&sensor->random, -0.9, 0.9);
            }
    }
    for (int64_t i = 0; i < options->width * options->height; i++)
        sensor->fired_us[i] = (uint32_t)-options->refractory_us;
}

static double top_speed(const SimulatorOptions *options) {
    return MAX(options->shapes ? options->speed : 0, options->background_speed);
}

static Sensor *sensor_create(const SimulatorOptions *options, Error *err) {
    AUTO(sensor_free) Sensor *sensor = NEW(Sensor, err);
    TRY(sensor);
    sensor->options = options;
    sensor->random.state = (uint64_t)options->seed;
    sensor->runs = runs_in_row(options->width);
    // Noise shortens the step too, so that a step's events stay fewer than the pixels.
    double steps_hz = MAX(top_speed(options) / EDGE_PIXELS, 10 * options->noise_hz);
    sensor->step_us = (int)(1e6 / MAX(steps_hz, 1e6 / MAX_STEP_US));
    size_t rows = (size_t)options->height;
    TRY(sensor->scene = scene_create(options, &sensor->random, err));
    TRY(sensor->pixels = allocate(rows * (size_t)sensor->runs, sizeof(PixelRun), err));
    TRY(sensor->fired_us = allocate(rows * (size_t)options->width, sizeof(uint32_t), err));
    draw_flaws(sensor);
    expose_first(sensor);
    return TAKE(sensor);
}

// How a run's pixels changed in one step.
typedef struct {
    float before[RUN_PIXELS], change[RUN_PIXELS]; // charges
    int crossings[RUN_PIXELS];                    // thresholds crossed; negative for OFF
} Exposure;

// Returns a bit for each pixel that fires.
static unsigned expose(Exposure *restrict exposure, PixelRun *restrict run,
                       const float *restrict levels, const float *restrict gains) {
    static const unsigned bits[RUN_PIXELS] = {1,   2,   4,    8,    16,   32,   64,    128,
                                              256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    unsigned firing = 0;
    for (int i = 0; i < RUN_PIXELS; i++) {
        float change = (levels[i] - run->level[i]) * gains[i], charge = run->charge[i] + change;
        int crossings = (int)charge;
        exposure->before[i] = run->charge[i];
        exposure->change[i] = change;
        exposure->crossings[i] = crossings;
        run->level[i] = levels[i];
        run->charge[i] = charge - (float)crossings;
        firing |= bits[i] & -(unsigned)(crossings != 0);
    }
    return firing;
}

static bool fire(Sensor *sensor, const Exposure *exposure, int i, int x, int y, Error *err) {
    size_t count = (size_t)abs(exposure->crossings[i]);
    TRY(RESERVE(sensor->spikes, sensor->spikes.count + count, err));
    Spike *spikes = sensor->spikes.items + sensor->spikes.count;
    sensor->spikes.count += count;
    float change = exposure->change[i], period_us = (float)sensor->step_us / fabsf(change);
    float at_us = (1 - copysignf(1, change) * exposure->before[i]) * period_us;
    for (size_t k = 0; k < count; k++) {
        uint16_t offset_us = (uint16_t)MIN((int)at_us, sensor->step_us - 1);
        spikes[k] = (Spike){(uint16_t)x, (uint16_t)y, offset_us, change > 0};
        at_us += period_us;
    }
    return true;
}

static bool film_row(Sensor *sensor, int y, Error *err) {
    scene_render_row(sensor->levels, sensor->rendered, sensor->scene, y);
    PixelRun *row = sensor->pixels + (size_t)y * (size_t)sensor->runs;
    const float *gains = sensor->gains + y * GAIN_ROW_SHIFT % GAIN_COUNT;
    for (int run = 0, x = 0; run < sensor->runs; run++, x += RUN_PIXELS) {
        if (!sensor->rendered[run])
            continue;
        Exposure exposure;
        unsigned firing = expose(&exposure, &row[run], sensor->levels + x, gains + x);
        firing &= (1U << MIN(sensor->options->width - x, RUN_PIXELS)) - 1;
        for (; firing; firing &= firing - 1) {
            int i = __builtin_ctz(firing);
            TRY(fire(sensor, &exposure, i, x + i, y, err));
        }
    }
    return true;
}

// Background noise and hot pixels, as one Poisson process. It has no memory, so each step starts
// it afresh.
static bool add_noise(Sensor *sensor, Error *err) {
    const SimulatorOptions *options = sensor->options;
    double hot_hz = (double)options->hot_pixels * HOT_PIXEL_HZ;
    double all_hz = hot_hz + options->noise_hz * (double)(options->width * options->height);
    for (double at_us = 0; all_hz > 0;) {
        at_us -= 1e6 / all_hz * log(1 - random_between(&sensor->random, 0, 1));
        if (!(at_us < sensor->step_us))
            break;
        double source_hz = random_between(&sensor->random, 0, all_hz);
        Spike spike = random_pixel(sensor);
        spike.on = random_next(&sensor->random) & 1;
        if (source_hz < hot_hz)
            spike = sensor->hot_pixels[(int)(source_hz / HOT_PIXEL_HZ)];
        spike.offset_us = (uint16_t)at_us;
        TRY(PUSH(sensor->spikes, spike, err));
    }
    return true;
}

// A counting sort of the step's spikes into its events.
static bool sort_spikes(Sensor *sensor, int64_t start_us, Error *err) {
    const Spike *spikes = sensor->spikes.items;
    size_t count = sensor->events.count = sensor->spikes.count, *starts = sensor->starts;
    if (count == 0)
        return true;
    TRY(RESERVE(sensor->events, count, err));
    memset(starts, 0, ((size_t)sensor->step_us + 1) * sizeof *starts);
    for (size_t i = 0; i < count; i++)
        starts[spikes[i].offset_us + 1]++;
    for (int t = 1; t < sensor->step_us; t++)
        starts[t] += starts[t - 1];
    for (size_t i = 0; i < count; i++)
        sensor->events.items[starts[spikes[i].offset_us]++] =
            (Event){start_us + spikes[i].offset_us, spikes[i].x, spikes[i].y, spikes[i].on};
    return true;
}

static void drop_refractory(Sensor *sensor) {
    size_t kept = 0, width = (size_t)sensor->options->width;
    uint32_t refractory_us = (uint32_t)sensor->options->refractory_us;
    for (size_t i = 0; i < sensor->events.count; i++) {
        Event event = sensor->events.items[i];
        uint32_t *fired_us = &sensor->fired_us[event.y * width + event.x];
        if ((uint32_t)event.t_us - *fired_us >= refractory_us) {
            *fired_us = (uint32_t)event.t_us;
            sensor->events.items[kept++] = event;
        }
    }
    sensor->events.count = kept;
}

// Leaves the events of [start_us, start_us + step_us) in sensor->events.
static bool film_step(Sensor *sensor, int64_t start_us, Error *err) {
    sensor->spikes.count = 0;
    scene_set_time(sensor->scene, start_us + sensor->step_us);
    for (int y = 0; top_speed(sensor->options) > 0 && y < sensor->options->height; y++)
        TRY(film_row(sensor, y, err));
    TRY(add_noise(sensor, err) && sort_spikes(sensor, start_us, err));
    drop_refractory(sensor);
    return true;
}

bool simulate(const SimulatorOptions *options, EventConsumer consume, void *context, Error *err) {
    int64_t wanted = options->events == FIELD_UNSET ? INT64_MAX : options->events;
    int64_t end_us = options->duration_us;
    if (end_us == FIELD_UNSET)
        end_us = wanted == INT64_MAX ? DEFAULT_DURATION_US : INT64_MAX;
    AUTO(sensor_free) Sensor *sensor = sensor_create(options, err);
    TRY(sensor);
    for (int64_t now_us = 0, made = 0, silent_steps = 0; now_us < end_us && made < wanted;) {
        TRY(film_step(sensor, now_us, err));
        size_t count = MIN(sensor->events.count, (size_t)(wanted - made));
        while (count > 0 && sensor->events.items[count - 1].t_us >= end_us)
            count--;
        now_us += sensor->step_us;
        made += (int64_t)count;
        silent_steps = count ? 0 : silent_steps + 1;
        if (end_us == INT64_MAX && silent_steps > MAX_SILENT_STEPS)
            FAIL(err, ERR_NO_EVENTS,
                 "the scene is too quiet to reach \"events\"; raise \"speed\" or \"noise_hz\"");
        double fraction = MAX((double)now_us / (double)end_us, (double)made / (double)wanted);
        TRY(consume(context, sensor->events.items, count, MIN(fraction, 1), err));
    }
    return true;
}
