// The rules about events that hold for every format: sensor size, bounds, polarity and time order.
#include "service/events/sink.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/clones.h"
#include "common/limits.h"
#include "common/text.h"
#include "service/events/sorter.h"

enum {
    STRAY_SHARE = 1000,      // one event in so many may lie outside the sensor
    LONE_STRAY_EVENTS = 100, // and so may a single one, among this many
    BATCH_EVENTS = 2048,     // stay in the L1 cache from one pass to the next
};

typedef struct {
    const char *option, *coordinate;
    int64_t size;     // FIELD_UNSET while nothing states it
    uint64_t *counts; // events at each coordinate, kept only if nothing states the size
    int ceiling;      // no counted coordinate is above it
} Axis;

// Events that broke one rule, and the first of them.
typedef struct {
    uint64_t count, first_number;
    Event first;
} Tally;

struct Sink {
    EventWriter *writer;
    Sorter *sorter;
    TimeOrder time_order;
    Flips flips;
    Axis x, y;
    uint64_t seen;     // events so far, dropped ones too; messages number them from 1
    int64_t latest_us; // of the events that were kept
    int64_t shift_us;  // added to the file's times: its origin, and what clock resets lost
    int64_t deepest_step_us;
    Tally outside, late, resets;
    json_t *warnings;
};

Sink *sink_create(EventWriter *writer, const ImportOptions *options, const char *scratch,
                  Error *err) {
    AUTO(sink_free) Sink *sink = NEW(Sink, err);
    TRY(sink);
    *sink = (Sink){.writer = writer,
                   .time_order = options->time_order,
                   .flips = {options->flip_x, options->flip_y, options->invert_polarity},
                   .x = {"width", "x", options->width, nullptr, 0},
                   .y = {"height", "y", options->height, nullptr, 0},
                   .latest_us = -(int64_t)MAX_TIME_US,
                   .warnings = json_array()};
    int64_t reach_us = options->time_order == TIME_ORDER_SORT ? SORTER_ANY_STEP : MAX_STEP_BACK_US;
    TRY(sink->sorter = sorter_create(writer, reach_us, scratch, err));
    return TAKE(sink);
}

void sink_free(Sink *sink) {
    if (!sink)
        return;
    sorter_free(sink->sorter);
    free(sink->x.counts);
    free(sink->y.counts);
    json_decref(sink->warnings);
    free(sink);
}

void sink_set_size(Sink *sink, int64_t width, int64_t height) {
    if (sink->x.size == FIELD_UNSET && width > 0)
        sink->x.size = width;
    if (sink->y.size == FIELD_UNSET && height > 0)
        sink->y.size = height;
}

void sink_set_origin(Sink *sink, int64_t t_us) {
    sink->shift_us = t_us;
}

void sink_warn(Sink *sink, const char *format, ...) {
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    json_array_append_new(sink->warnings, json_string(text_printable(text)));
}

json_t *sink_warnings(const Sink *sink) {
    return sink->warnings;
}

static bool axis_prepare(Axis *axis, Error *err) {
    if (axis->size > MAX_SENSOR_SIDE)
        FAIL(err, ERR_LIMIT,
             "the file gives its sensor a %s of %" PRId64
             ", and the limit is %d; if the file is mistaken, set \"%s\"",
             axis->option, axis->size, MAX_SENSOR_SIDE, axis->option);
    if (axis->size == FIELD_UNSET && !axis->counts)
        TRY(axis->counts = allocate(MAX_SENSOR_SIDE, sizeof *axis->counts, err));
    return true;
}

static uint16_t axis_last(const Axis *axis) {
    return (uint16_t)((axis->counts ? MAX_SENSOR_SIDE : axis->size) - 1);
}

// With no size stated, nothing says that such an event is a stray, so it cannot just be dropped.
static bool axis_admits(const Axis *axis, uint16_t value, uint64_t number, Error *err) {
    if (axis->counts && value >= MAX_SENSOR_SIDE)
        FAIL(err, ERR_AMBIGUOUS,
             "the %s of event %" PRIu64 " (%u%s) is outside the largest sensor, of %d pixels, and "
             "the file states no size; set \"width\" and \"height\" to drop such events",
             axis->coordinate, number, value, value == UINT16_MAX ? " or more, or negative" : "",
             MAX_SENSOR_SIDE);
    return true;
}

// Takes the size from the largest coordinate, unless that belongs to a few strays beyond an empty
// stretch which is wider than all the rest.
static bool axis_measure(Axis *axis, uint64_t events, Error *err) {
    enum { MIN_SPREAD = 16, MIN_GAP = 64, BEYOND_CAMERAS = 2048 };
    if (!axis->counts)
        return true;
    uint64_t beyond = 0; // events at `next` and above
    for (int at = axis->ceiling, next = 0; at >= 0 && beyond <= events / 2; at--) {
        if (axis->counts[at] == 0)
            continue;
        bool few = next >= BEYOND_CAMERAS || (at >= MIN_SPREAD && beyond <= events / STRAY_SHARE);
        if (beyond == 0)
            axis->size = at + 1;
        else if (few && next - at > MAX(at, MIN_GAP))
            FAIL(err, ERR_AMBIGUOUS,
                 "%s reaches %" PRId64 ", but is at most %d in all but %" PRIu64 " of %" PRIu64
                 " events, and the file states no size; set \"width\" and \"height\"",
                 axis->coordinate, axis->size - 1, at, beyond, events);
        beyond += axis->counts[at];
        next = at;
    }
    return true;
}

static void count_coordinates(Sink *sink, const Event *events, size_t count) {
    uint64_t *columns = sink->x.counts, *rows = sink->y.counts;
    if (!columns && !rows)
        return;
    int x_bits = 0, y_bits = 0;
    for (size_t i = 0; i < count; i++) {
        int x = events[i].x, y = events[i].y;
        if (columns)
            columns[x]++;
        if (rows)
            rows[y]++;
        x_bits |= x;
        y_bits |= y;
    }
    sink->x.ceiling |= x_bits;
    sink->y.ceiling |= y_bits;
}

static bool time_fits(int64_t t_us) {
    return t_us >= -(int64_t)MAX_TIME_US && t_us <= (int64_t)MAX_TIME_US;
}

// Whether no rule has anything to say about these events: the usual case, so it takes no branches.
HOT_WIDE static bool all_plain(const Sink *sink, const Event *events, size_t count) {
    const uint64_t most = event_pixel(&(Event){0, axis_last(&sink->x), axis_last(&sink->y), 1});
    const uint64_t top_bits = event_pixel(&(Event){0, 1U << 15, 1U << 15, 1U << 31});
    // If a field is above `most`, the lowest such has its top bit set in one of the two.
    uint64_t beyond = event_pixel(events) | (most - event_pixel(events)), steps = 0;
    for (size_t i = 1; i < count; i++) {
        beyond |= event_pixel(&events[i]) | (most - event_pixel(&events[i]));
        steps |= (uint64_t)events[i].t_us - (uint64_t)events[i - 1].t_us;
    }
    // Steps below 2^32 rule out both a fall and a lap around the 64 bits between the two ends.
    return (beyond & top_bits) == 0 && steps <= UINT32_MAX && sink->shift_us == 0 &&
           events[0].t_us >= sink->latest_us && time_fits(events[0].t_us) &&
           time_fits(events[count - 1].t_us);
}

static void tally_add(Tally *tally, uint64_t number, Event event) {
    if (tally->count++ == 0)
        *tally = (Tally){1, number, event};
}

static bool check_time(Sink *sink, Event *event, uint64_t number, Error *err) {
    if (!time_fits(event->t_us) || !time_fits(event->t_us + sink->shift_us))
        FAIL(err, ERR_LIMIT,
             "event %" PRIu64 " has the time %" PRId64 " us, and the limit is 2^61 us either way",
             number, event->t_us);
    int64_t step_us = sink->latest_us - (event->t_us + sink->shift_us);
    bool refused = step_us > MAX_STEP_BACK_US && sink->time_order == TIME_ORDER_CHECK;
    if (refused && memcmp(event, &(Event){}, sizeof *event) == 0)
        FAIL(err, ERR_AMBIGUOUS,
             "event %" PRIu64 " is all zeros, as padding and unused rows are; cut those off, or if "
             "it is real, set time_order=sort or time_order=continue",
             number);
    if (refused)
        FAIL(err, ERR_AMBIGUOUS,
             "time steps back from %" PRId64 " us to %" PRId64 " us at event %" PRIu64
             "; set time_order=sort to sort the events, or time_order=continue if the clock was "
             "reset",
             sink->latest_us, event->t_us + sink->shift_us, number);
    if (step_us > MAX_STEP_BACK_US && sink->time_order == TIME_ORDER_CONTINUE) {
        tally_add(&sink->resets, number, *event);
        sink->shift_us += step_us;
    } else if (step_us > 0) {
        tally_add(&sink->late, number, *event);
        sink->deepest_step_us = MAX(sink->deepest_step_us, step_us);
    }
    event->t_us += sink->shift_us;
    sink->latest_us = MAX(sink->latest_us, event->t_us);
    return true;
}

// Applies every rule to each event, and leaves those to keep at the front.
static bool sift(Sink *sink, Event *events, size_t *count, Error *err) {
    const uint16_t last_x = axis_last(&sink->x), last_y = axis_last(&sink->y);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        Event event = events[i];
        uint64_t number = ++sink->seen;
        if (event.on > 1)
            FAIL(err, ERR_UNREADABLE,
                 "event %" PRIu64 " has a polarity of %" PRIu32 ", which is neither ON nor OFF",
                 number, event.on);
        if (event.x > last_x || event.y > last_y) {
            TRY(axis_admits(&sink->x, event.x, number, err));
            TRY(axis_admits(&sink->y, event.y, number, err));
            tally_add(&sink->outside, number, event);
            continue;
        }
        TRY(check_time(sink, &event, number, err));
        events[kept++] = event;
    }
    *count = kept;
    return true;
}

static bool write_batch(Sink *sink, Event *events, size_t count, Error *err) {
    TRY(axis_prepare(&sink->x, err) && axis_prepare(&sink->y, err));
    bool plain = all_plain(sink, events, count);
    if (plain) {
        sink->seen += count;
        sink->latest_us = events[count - 1].t_us;
    } else {
        TRY(sift(sink, events, &count, err));
    }
    count_coordinates(sink, events, count);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = plain ? count : start + 1;
             end < count && events[end - 1].t_us <= events[end].t_us;)
            end++;
        TRY(sorter_add(sink->sorter, events + start, end - start, err));
    }
    return true;
}

bool sink_write(Sink *sink, Event *events, size_t count, Error *err) {
    for (size_t done = 0; done < count; done += BATCH_EVENTS)
        TRY(write_batch(sink, events + done, MIN(count - done, BATCH_EVENTS), err));
    return true;
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static bool report_outside(Sink *sink, Error *err) {
    const Tally *outside = &sink->outside;
    if (outside->count == 0)
        return true;
    bool wide = outside->first.x > axis_last(&sink->x);
    const Axis *axis = wide ? &sink->x : &sink->y;
    char first[128];
    snprintf(first, sizeof first, "first event %" PRIu64 ", at %s = %u with a %s of %" PRId64,
             outside->first_number, axis->coordinate, wide ? outside->first.x : outside->first.y,
             axis->option, axis->size);
    if (outside->count > MAX(sink->seen / STRAY_SHARE, sink->seen >= LONE_STRAY_EVENTS ? 1 : 0))
        FAIL(err, ERR_UNREADABLE,
             "%" PRIu64 " of %" PRIu64 " events lie outside the sensor (%s), so the layout or the "
             "size is wrong; check \"width\" and \"height\", and \"format\" or \"columns\"",
             outside->count, sink->seen, first);
    sink_warn(sink, "dropped %" PRIu64 " event%s outside the sensor (%s)", outside->count,
              plural(outside->count), first);
    return true;
}

static void report_assumptions(Sink *sink) {
    if (sink->late.count > 0)
        sink_warn(sink,
                  "sorted %" PRIu64 " event%s whose time stepped back, by at most %" PRId64
                  " us (first event %" PRIu64 ")",
                  sink->late.count, plural(sink->late.count), sink->deepest_step_us,
                  sink->late.first_number);
    if (sink->resets.count > 0)
        sink_warn(sink,
                  "continued from the latest time after %" PRIu64
                  " clock reset%s (first at event %" PRIu64 ")",
                  sink->resets.count, plural(sink->resets.count), sink->resets.first_number);
    if (sink->x.counts || sink->y.counts)
        sink_warn(sink,
                  "the file states no sensor size; took %" PRId64 " x %" PRId64
                  " from the largest coordinates (set \"width\" and \"height\" to change that)",
                  sink->x.size, sink->y.size);
}

bool sink_finish(Sink *sink, EventClip *clip, Error *err) {
    // What a reader dropped on the way may be why nothing is left.
    const char *why =
        json_string_value(json_array_get(sink->warnings, json_array_size(sink->warnings) - 1));
    if (sink->seen == 0)
        FAIL(err, ERR_NO_EVENTS, "the file holds no events%s%s", why ? ": " : "", why ? why : "");
    TRY(report_outside(sink, err));
    uint64_t kept = sink->seen - sink->outside.count;
    TRY(axis_measure(&sink->x, kept, err) && axis_measure(&sink->y, kept, err));
    report_assumptions(sink);
    TRY(sorter_finish(sink->sorter, err));
    uint32_t width = (uint32_t)sink->x.size, height = (uint32_t)sink->y.size;
    return event_writer_flip(sink->writer, sink->flips, width, height, err) &&
           event_writer_end_clip(sink->writer, clip, width, height, err);
}
