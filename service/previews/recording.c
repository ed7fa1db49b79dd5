#include "service/previews/recording.h"

#include "common/json.h"

enum { RUN_EVENTS = 1024, MAX_PEAK = 4095 };

// clang-format off
#define RANGE_FIELDS(Struct)                                                                       \
    {FIELD(Struct, t_start_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US,            \
     .help = "where the range starts (default: at the first event)"},                              \
    {FIELD(Struct, t_end_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US,              \
     .help = "the time just past the range (default: after the last event)"}
// clang-format on

const Field recording_picture_fields[] = {
    RANGE_FIELDS(RecordingOptions),
    {FIELD(RecordingOptions, show, FIELD_CHOICE), .fallback = "difference",
     .choices = (const char *const[]){"difference", "count", "on", "off", nullptr},
     .help = "a pixel's ON minus its OFF events, all of them, or those of one kind"},
    STYLE_FIELDS,
    {},
};

const Field rate_fields[] = {
    RANGE_FIELDS(RateOptions),
    {FIELD(RateOptions, bins, FIELD_INTEGER), .fallback = "200", .min = 1, .max = 10000,
     .help = "how many equal parts the range is cut into"},
    {},
};

// A bound that is not given is the recording's own, unless that lies past the other one.
static bool settle_range(ExportRange *range, const EventFile *file, Error *err) {
    if (range->t_end_us != FIELD_UNSET && range->t_start_us > range->t_end_us)
        FAIL(err, ERR_INVALID, "\"t_start_us\" is after \"t_end_us\"");
    const EventClip *clip = event_file_clip(file, 0);
    if (range->t_end_us == FIELD_UNSET)
        range->t_end_us = MAX(clip->t_last_us + 1, range->t_start_us);
    if (range->t_start_us == FIELD_UNSET)
        range->t_start_us = MIN(clip->t_first_us, range->t_end_us);
    return true;
}

// A pixel's cell is 0 until it has an event, and then twice its sum plus 1, so that one whose
// events cancel is not empty.
static void add_events(int32_t *cells, size_t width, const Event *events, size_t count, Show show) {
    static const int32_t weights[][2] = {[SHOW_DIFFERENCE] = {-1, 1},
                                         [SHOW_COUNT] = {1, 1},
                                         [SHOW_ON] = {0, 1},
                                         [SHOW_OFF] = {1, 0}};
    for (size_t i = 0; i < count; i++) {
        int32_t *cell = &cells[events[i].y * width + events[i].x];
        int32_t weight = weights[show][events[i].on];
        *cell = (*cell + 2 * weight) | (weight & 1);
    }
}

// Reads runs of events, which lie end to end or else evenly spread over [first, first + count).
static bool sum_events(int32_t *cells, const EventFile *file, uint64_t first, uint64_t count,
                       Show show, Error *err) {
    const EventClip *clip = event_file_clip(file, 0);
    const uint64_t drawn = MIN(count, MAX_DRAWN_EVENTS), last_run = drawn / RUN_EVENTS - 1;
    for (uint64_t done = 0; done < drawn; done += RUN_EVENTS) {
        uint64_t skipped = count > drawn ? (count - drawn) * (done / RUN_EVENTS) / last_run : 0;
        size_t run = MIN(drawn - done, RUN_EVENTS);
        Event events[RUN_EVENTS];
        TRY(event_file_read(file, events, first + done + skipped, run, err));
        for (size_t i = 0; i < run; i++)
            if (events[i].x >= clip->width || events[i].y >= clip->height)
                FAIL(err, ERR_INTERNAL, "the event file is damaged: an event is off the sensor");
        add_events(cells, clip->width, events, run, show);
    }
    return true;
}

// The least magnitude, from 1 up, that covers that share of the active pixels.
static int percentile(const uint32_t *histogram, uint64_t active, uint64_t percent) {
    int magnitude = 1;
    for (uint64_t covered = histogram[0] + histogram[1]; 100 * covered < percent * active;)
        covered += histogram[++magnitude];
    return magnitude;
}

static double find_peak(const int32_t *cells, size_t pixels) {
    uint32_t histogram[MAX_PEAK + 1] = {};
    uint64_t active = 0;
    for (size_t i = 0; i < pixels; i++)
        if (cells[i]) {
            histogram[MIN(abs(cells[i] >> 1), MAX_PEAK)]++;
            active++;
        }
    return colour_peak(percentile(histogram, active, BULK_PERCENT),
                       percentile(histogram, active, COVERED_PERCENT));
}

static PictureSize sensor_size(const EventFile *file) {
    const EventClip *clip = event_file_clip(file, 0);
    return (PictureSize){clip->width, clip->height};
}

uint64_t recording_png_bytes(const EventFile *file, const Style *style) {
    PictureSize size = sensor_size(file);
    return size.width * size.height * sizeof(int32_t) +
           picture_bytes(size, style, MAX_DRAWN_EVENTS);
}

bool recording_png(ByteArray *png, uint64_t *events, const EventFile *file,
                   RecordingOptions *options, Error *err) {
    const PictureSize size = sensor_size(file);
    const size_t pixels = size.width * size.height;
    ExportRange range = {.t_start_us = options->t_start_us, .t_end_us = options->t_end_us};
    uint64_t first, end;
    TRY(picture_check(size, &options->style, err) && settle_range(&range, file, err) &&
        event_file_seek(file, &first, 0, range.t_start_us, err) &&
        event_file_seek(file, &end, 0, range.t_end_us, err));
    *events = end - first;
    AUTO(free) int32_t *cells = allocate(pixels, sizeof *cells, err);
    AUTO(free) uint8_t *levels = allocate(pixels, 1, err);
    TRY(cells && levels && sum_events(cells, file, first, *events, options->show, err));
    const bool is_signed = options->show == SHOW_DIFFERENCE;
    const double peak = find_peak(cells, pixels);
    TRY(style_settle(&options->style, (ColourRange){is_signed ? -peak : 0, peak}, is_signed, err));
    for (size_t i = 0; i < pixels; i++)
        if (cells[i])
            levels[i] = style_level(&options->style, cells[i] >> 1);
    return picture_encode(png, levels, size, &options->style, err);
}

json_t *recording_rate(const EventFile *file, const RateOptions *options, Error *err) {
    ExportRange range = {.t_start_us = options->t_start_us, .t_end_us = options->t_end_us};
    TRY(settle_range(&range, file, err));
    json_auto_t *edges = json_array();
    json_auto_t *counts = json_array();
    const __int128 span_us = range.t_end_us - range.t_start_us;
    uint64_t before = 0, number;
    for (int64_t edge = 0; edge <= options->bins; edge++, before = number) {
        int64_t t_us = range.t_start_us + (int64_t)(span_us * edge / options->bins);
        TRY(event_file_seek(file, &number, 0, t_us, err));
        if (json_array_append_new(edges, json_integer(t_us)) ||
            (edge > 0 &&
             json_array_append_new(counts, json_integer((json_int_t)(number - before)))))
            FAIL(err, ERR_NO_MEMORY, "out of memory");
    }
    return json_made(json_pack("{sI sI sO sO}", "t_start_us", (json_int_t)range.t_start_us,
                               "t_end_us", (json_int_t)range.t_end_us, "edges_us", edges, "events",
                               counts),
                     err);
}
