#include "service/events/simulator/simulator_file.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/limits.h"
#include "storage/files.h"

#define WHAT "the recording"
// Both formats' clocks wrap, which a reader can only follow across a gap shorter than this.
#define MAX_GAP_US (INT64_C(1) << 31)

enum { BUFFER_WORDS = 1 << 16, MAX_EVENT_WORDS = 2, HEADER_SIZE = 160 };

typedef struct {
    const char *extension, *name;
    int max_side, min_event_bytes;
    void (*header)(char text[HEADER_SIZE], int width, int height);
    // Returns the end of the words written. `previous_us` is negative before the first event.
    uint32_t *(*encode)(uint32_t *words, const Event *events, size_t count, int64_t previous_us);
} FileFormat;

static void evt2_header(char text[HEADER_SIZE], int width, int height) {
    snprintf(text, HEADER_SIZE,
             "%% evt 2.0\n%% format EVT2;height=%d;width=%d\n%% geometry %dx%d\n%% end\n", height,
             width, width, height);
}

// An event is polarity:4, time:6, x:11, y:11. A TIME_HIGH word is 8:4, then the time's next 28
// bits.
static uint32_t *evt2_encode(uint32_t *words, const Event *events, size_t count,
                             int64_t previous_us) {
    for (const Event *event = events; event < events + count; previous_us = event++->t_us) {
        if (event->t_us >> 6 != previous_us >> 6)
            *words++ = htole32(8U << 28 | (uint32_t)(event->t_us >> 6 & 0xfffffff));
        *words++ = htole32(event->on << 28 | (uint32_t)(event->t_us & 63) << 22 |
                           (uint32_t)event->x << 11 | event->y);
    }
    return words;
}

// It ends with two bytes: the type of the events (12, change detection) and their size.
static void dat_header(char text[HEADER_SIZE], int width, int height) {
    snprintf(
        text, HEADER_SIZE,
        "%% Data file containing CD events.\n%% Version 2\n%% Height %d\n%% Width %d\n\x0c\x08",
        height, width);
}

// An event is time:32, then polarity:4, y:14, x:14.
static uint32_t *dat_encode(uint32_t *words, const Event *events, size_t count, int64_t) {
    for (const Event *event = events; event < events + count; event++) {
        *words++ = htole32((uint32_t)event->t_us);
        *words++ = htole32(event->on << 28 | (uint32_t)event->y << 14 | event->x);
    }
    return words;
}

static const FileFormat formats[] = {
    {".raw", "evt2", 2048, 4, evt2_header, evt2_encode},
    {".dat", "dat", MAX_SENSOR_SIDE, 8, dat_header, dat_encode},
};

typedef struct {
    const FileFormat *format;
    int fd;
    void (*on_progress)(double fraction);
    json_int_t events, on_events, t_first_us, t_last_us;
    size_t buffered;
    uint32_t words[BUFFER_WORDS];
} Recorder;

static const FileFormat *pick_format(const char *name, const SimulatorOptions *options,
                                     Error *err) {
    const char *extension = strrchr(name, '.');
    for (const FileFormat *format = formats; extension && format < formats + COUNT_OF(formats);
         format++) {
        if (strcasecmp(extension, format->extension) != 0)
            continue;
        if (MAX(options->width, options->height) > format->max_side)
            FAIL(err, ERR_INVALID, "a %s file holds at most %d pixels a side; write a .dat file",
                 format->extension, format->max_side);
        return format;
    }
    FAIL(err, ERR_INVALID, "the file's name must end in .raw or .dat, which picks its format");
}

static bool flush(Recorder *recorder, Error *err) {
    size_t bytes = recorder->buffered * sizeof(uint32_t);
    recorder->buffered = 0;
    return file_write(recorder->fd, recorder->words, bytes, WHAT, err);
}

static bool record(void *context, const Event *events, size_t count, double fraction, Error *err) {
    Recorder *recorder = context;
    if (count > 0 && events->t_us - recorder->t_last_us >= MAX_GAP_US)
        FAIL(err, ERR_LIMIT,
             "the file cannot hold 35 minutes without an event; raise \"noise_hz\"");
    if (count > 0 && recorder->events == 0)
        recorder->t_first_us = events->t_us;
    recorder->events += (json_int_t)count;
    for (size_t i = 0; i < count; i++)
        recorder->on_events += events[i].on;
    for (size_t batch; count > 0; events += batch, count -= batch) {
        TRY(recorder->buffered < BUFFER_WORDS / 2 || flush(recorder, err));
        batch = MIN(count, (BUFFER_WORDS - recorder->buffered) / MAX_EVENT_WORDS);
        uint32_t *end = recorder->format->encode(recorder->words + recorder->buffered, events,
                                                 batch, recorder->t_last_us);
        recorder->buffered = (size_t)(end - recorder->words);
        recorder->t_last_us = events[batch - 1].t_us;
    }
    if (recorder->on_progress)
        recorder->on_progress(fraction);
    return true;
}

static bool check_room(const char *path, const FileFormat *format, const SimulatorOptions *options,
                       Error *err) {
    if (options->events == FIELD_UNSET || options->duration_us != FIELD_UNSET)
        return true;
    double bytes = (double)options->events * format->min_event_bytes;
    if (bytes > (double)file_free_space(path))
        FAIL(err, ERR_NO_SPACE, "that many events take %.1f GB, more than the disk has free",
             bytes / 1e9);
    return true;
}

json_t *simulate_to_file(const char *path, const char *name, const SimulatorOptions *options,
                         void (*on_progress)(double fraction), Error *err) {
    const FileFormat *format = pick_format(name, options, err);
    TRY(format);
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot create " WHAT);
    AUTO(free) Recorder *recorder = NEW(Recorder, err);
    TRY(recorder && check_room(path, format, options, err));
    recorder->format = format;
    recorder->fd = fd;
    recorder->on_progress = on_progress;
    recorder->t_last_us = -1;
    char header[HEADER_SIZE];
    format->header(header, (int)options->width, (int)options->height);
    TRY(file_write(fd, header, strlen(header), WHAT, err));
    TRY(simulate(options, record, recorder, err) && flush(recorder, err));
    if (recorder->events == 0)
        FAIL(err, ERR_NO_EVENTS,
             "the scene gave no events; raise \"duration_us\", \"speed\" or \"noise_hz\"");
    return json_pack("{s:s, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "format", format->name, "width",
                     (json_int_t)options->width, "height", (json_int_t)options->height, "events",
                     recorder->events, "on_events", recorder->on_events, "t_first_us",
                     recorder->t_first_us, "t_last_us", recorder->t_last_us, "bytes",
                     (json_int_t)lseek(fd, 0, SEEK_CUR));
}
