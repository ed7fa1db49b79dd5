// Imports one input as a user's file, and aborts if the outcome breaks a promise of import.
//
// An input is the file as it is, or a line such as "?width=64&time_order=sort" and then the file.
// Beside import's own options, that line may give the file's `name`, and a `peek`: the file
// is then read again, so many bytes at a time, and must give the same outcome.
#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "common/limits.h"
#include "common/text.h"
#include "service/events/formats.h"
#include "service/events/formats/ecf.h"
#include "service/events/formats/mat_check.h"
#include "service/events/sink.h"

#define REQUIRE(condition) ((condition) ? (void)0 : broken(#condition, __LINE__))

typedef struct {
    int fd;
    char path[32];
} MemoryFile;

static const char *target;
static MemoryFile input, output;
static Error err;

[[noreturn]] static void broken(const char *condition, int line) {
    fprintf(stderr, "%s:%d: not true: %s\nlast error: %s\n", __FILE__, line, condition, err.detail);
    abort();
}

static void memory_file_create(MemoryFile *file) {
    file->fd = memfd_create("fuzz", 0);
    REQUIRE(file->fd >= 0);
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->fd);
}

void harness_start(const char *name) {
    target = name;
    memory_file_create(&input);
    memory_file_create(&output);
}

const char *harness_refusal() {
    return text_printable(err.detail);
}

typedef struct {
    char line[256];
    const char *name;
    size_t peek_bytes;
    ImportOptions options;
} Query;

// Takes the line of options off `file`. Returns what owns their texts, or null if one is invalid.
static json_t *take_query(Query *query, Bytes *file) {
    const uint8_t *end = memchr(file->data, '\n', MIN(file->size, sizeof query->line));
    if (end && *file->data == '?') {
        size_t length = (size_t)(end - file->data);
        memcpy(query->line, file->data + 1, length - 1);
        *file = (Bytes){end + 1, file->size - length - 1};
    }
    json_auto_t *given = json_object();
    for (char *rest = query->line, *value; (value = strsep(&rest, "&"));) {
        const char *key = strsep(&value, "=");
        if (value && strcmp(key, "name") == 0)
            query->name = value;
        else if (value && strcmp(key, "peek") == 0)
            query->peek_bytes = strtoul(value, nullptr, 10);
        else if (value)
            TRY(fields_set_text(given, import_fields, key, value, &err));
    }
    json_t *resolved = fields_parse(&query->options, import_fields, given, &err);
    query->options.format = strcmp(target, "detect") == 0 ? nullptr : target;
    return resolved;
}

// Other people's libraries parse these.
static bool is_hdf5_or_matlab(Bytes file) {
    return memmem(file.data, file.size, "\x89HDF", 4) || bytes_start_with(file, "MATLAB");
}

// Returns a digest of the events.
static uint64_t check_events(const EventFile *file, const EventClip *clip) {
    Event events[256];
    int64_t latest_us = clip->t_first_us;
    uint64_t on_events = 0, digest = 1;
    for (uint64_t done = 0; done < clip->events; done += COUNT_OF(events)) {
        size_t count = MIN(COUNT_OF(events), clip->events - done);
        REQUIRE(event_file_read(file, events, done, count, &err));
        REQUIRE(done > 0 || events[0].t_us == clip->t_first_us);
        for (const Event *event = events; event < events + count; event++) {
            REQUIRE(event->t_us >= latest_us);
            REQUIRE(event->x < clip->width && event->y < clip->height);
            latest_us = event->t_us;
            on_events += event->on;
            digest = (digest * 31 + (uint64_t)event->t_us) * 31 + LOAD(uint64_t, &event->x);
        }
    }
    REQUIRE(latest_us == clip->t_last_us && on_events == clip->on_events);
    return digest;
}

static int64_t described(const json_t *description, const char *key) {
    return json_integer_value(json_object_get(description, key));
}

static uint64_t check_recording(const json_t *description, const ImportOptions *options) {
    AUTO(event_file_close) EventFile *file = event_file_open(output.path, &err);
    REQUIRE(file && event_file_clip_count(file) == 1);
    const EventClip *clip = event_file_clip(file, 0);
    REQUIRE(clip->events > 0);
    REQUIRE(clip->width <= MAX_SENSOR_SIDE && clip->height <= MAX_SENSOR_SIDE);
    REQUIRE(options->width == FIELD_UNSET || options->width == clip->width);
    REQUIRE(options->height == FIELD_UNSET || options->height == clip->height);
    REQUIRE(clip->t_first_us >= -(int64_t)MAX_TIME_US && clip->t_last_us <= (int64_t)MAX_TIME_US);
    REQUIRE(described(description, "events") == (int64_t)clip->events);
    REQUIRE(described(description, "on_events") == (int64_t)clip->on_events);
    REQUIRE(described(description, "t_first_us") == clip->t_first_us);
    REQUIRE(described(description, "t_last_us") == clip->t_last_us);
    return check_events(file, clip);
}

// A digest of the events, or 0 for a refusal.
static uint64_t import_input(const Query *query) {
    AUTO(event_writer_free) EventWriter *writer = event_writer_create(output.path, &err);
    REQUIRE(writer);
    err = (Error){};
    json_auto_t *description =
        import_recording(writer, input.path, query->name, &query->options, P_tmpdir, &err);
    if (!description) {
        REQUIRE(error_http_status(err.code) == 422 && *err.detail);
        return 0;
    }
    REQUIRE(event_writer_finish(writer, &err));
    return check_recording(description, &query->options) << 1 | 1;
}

// The share of unknown EVT words is judged after each batch, so it depends on where batches end.
static bool refused_by_batch() {
    return strstr(err.detail, "words have an unknown type");
}

// ECF is a filter inside HDF5, so its input is one chunk. The events end where their array does.
static bool decode_ecf(const uint8_t *chunk, size_t size) {
    enum { CAPACITY = 1024 };
    static EcfEvent room[CAPACITY];
    size_t capacity = size < 4 ? 0 : MIN(LOAD(uint32_t, chunk) >> 2, CAPACITY), count;
    EcfEvent *events = room + CAPACITY - capacity;
    TRY(ecf_decode(events, &count, capacity, chunk, size));
    REQUIRE(count == capacity);
    for (size_t i = 0; i < count; i++)
        REQUIRE(events[i].p == 0 || events[i].p == 1);
    return true;
}

static void store_input(Bytes file) {
    REQUIRE(pwrite(input.fd, file.data, file.size, 0) == (ssize_t)file.size);
    REQUIRE(ftruncate(input.fd, (off_t)file.size) == 0);
}

// Of reading a MAT file, only the walk that comes before matio is ours.
static bool walk_mat(Bytes file) {
    TRY(file.size >= MAT_HEADER_BYTES);
    store_input(file);
    ImportOptions options;
    json_auto_t *defaults = fields_parse(&options, import_fields, nullptr, &err);
    AUTO(source_close) Source *source = source_open(input.path, P_tmpdir, &err);
    AUTO(event_writer_free) EventWriter *writer = event_writer_create(output.path, &err);
    AUTO(sink_free) Sink *sink = sink_create(writer, &options, P_tmpdir, &err);
    REQUIRE(defaults && source && writer && sink);
    Reading reading = {.source = source, .options = &options, .sink = sink};
    bool passed = mat_check(&reading, file.data[MAT_HEADER_BYTES - 2] == 'M', &err);
    REQUIRE(passed || error_http_status(err.code) == 422);
    return passed;
}

bool harness_run(const uint8_t *data, size_t size) {
    if (strcmp(target, "ecf") == 0)
        return decode_ecf(data, size);
    Bytes file = {data, size};
    if (strcmp(target, "mat") == 0)
        return walk_mat(file);
    Query query = {};
    json_auto_t *resolved = take_query(&query, &file);
    TRY(resolved && !is_hdf5_or_matlab(file));
    store_input(file);
    harness_peek_bytes = 0;
    uint64_t digest = import_input(&query);
    harness_peek_bytes = query.peek_bytes;
    if (query.peek_bytes > 0 && !refused_by_batch())
        REQUIRE(import_input(&query) == digest || refused_by_batch());
    return digest != 0;
}
