#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/limits.h"
#include "common/threads.h"
#include "storage/event_file.h"

static char path[] = "/tmp/event-file-XXXXXX";
static Error err;

static uint64_t draw(uint64_t bound) {
    static unsigned short state[3] = {1, 2, 3};
    return (uint64_t)(erand48(state) * (double)bound);
}

// Times have ties, and once in `gap_every` events a gap about as long as a block can span.
static Event *make_events(size_t count, int64_t t_us, uint64_t gap_every) {
    Event *events = allocate(count, sizeof(Event), &err);
    for (size_t i = 0; i < count; i++) {
        t_us += (int64_t)(draw(gap_every) == 0 ? UINT32_MAX - 1 + draw(4) : draw(3));
        events[i] = (Event){t_us, (uint16_t)draw(MAX_SENSOR_SIDE), (uint16_t)draw(MAX_SENSOR_SIDE),
                            (uint32_t)draw(2)};
    }
    return events;
}

static void append_clip(EventWriter *writer, const Event *events, size_t count) {
    for (size_t done = 0, n; done < count; done += n) {
        n = draw(40000);
        n = MIN(n, count - done);
        assert_true(event_writer_append(writer, events + done, n, &err));
    }
    size_t again = count > 3 ? draw(count + 1) : 0;
    if (again > 0) {
        AUTO(free) Event *taken = allocate(again, sizeof(Event), &err);
        assert_true(event_writer_take_back(writer, taken, again, &err));
        assert_true(event_writer_append(writer, taken, again, &err));
    }
    EventClip clip;
    assert_true(event_writer_end_clip(writer, &clip, 7, 9, &err));
    assert_int_equal(clip.events, count);
}

static void write_file(const Event *events, size_t count) {
    AUTO(event_writer_free) EventWriter *writer = event_writer_create(path, &err);
    append_clip(writer, events, count);
    assert_true(event_writer_finish(writer, &err));
}

static void check_clip(const EventFile *file, size_t index, const Event *events, size_t count) {
    const EventClip *clip = event_file_clip(file, index);
    uint64_t on_events = 0, number;
    for (size_t i = 0; i < count; i++)
        on_events += events[i].on;
    assert_int_equal(clip->events, count);
    assert_int_equal(clip->on_events, on_events);
    assert_true(clip->width == 7 && clip->height == 9);
    assert_true(event_file_seek(file, &number, index, INT64_MIN, &err) && number == clip->first);
    assert_true(event_file_seek(file, &number, index, INT64_MAX, &err));
    assert_int_equal(number, clip->first + count);
    if (count == 0)
        return;
    assert_true(clip->t_first_us == events[0].t_us && clip->t_last_us == events[count - 1].t_us);
    AUTO(free) Event *read = allocate(count, sizeof(Event), &err);
    for (int round = 0; round < 20; round++) {
        size_t first = round ? draw(count) : 0, n = round ? draw(count - first + 1) : count;
        assert_true(event_file_read(file, read, clip->first + first, n, &err));
        assert_true(memcmp(read, events + first, n * sizeof(Event)) == 0);

        int64_t t_us = events[first].t_us + (int64_t)draw(3) - 1;
        size_t expected = 0;
        while (expected < count && events[expected].t_us < t_us)
            expected++;
        assert_true(event_file_seek(file, &number, index, t_us, &err));
        assert_int_equal(number, clip->first + expected);
    }
}

static void clips_read_back_and_seek(void **) {
    const struct {
        size_t count;
        int64_t start_us;
        uint64_t gap_every;
    } clips[] = {
        {200001, 1600000000000000, 1 << 30}, {0, 0, 1},    {1, -5, 1 << 30},
        {65536, -(1LL << 61), 1 << 30},      {5000, 0, 1}, {70000, -1000, 500},
    };
    Event *events[COUNT_OF(clips)];
    AUTO(event_writer_free) EventWriter *writer = event_writer_create(path, &err);
    for (size_t i = 0; i < COUNT_OF(clips); i++) {
        events[i] = make_events(clips[i].count, clips[i].start_us, clips[i].gap_every);
        append_clip(writer, events[i], clips[i].count);
    }
    assert_true(event_writer_finish(writer, &err));
    AUTO(event_file_close) EventFile *file = event_file_open(path, &err);
    assert_int_equal(event_file_clip_count(file), COUNT_OF(clips));
    for (size_t i = 0; i < COUNT_OF(clips); i++) {
        check_clip(file, i, events[i], clips[i].count);
        free(events[i]);
    }
}

static void seek_finds_the_first_of_a_tie_that_spans_blocks(void **) {
    enum { COUNT = 300000, TIE_START = 60000, TIE_END = 250000 };
    AUTO(free) Event *events = allocate(COUNT, sizeof(Event), &err);
    for (size_t i = 0; i < COUNT; i++)
        events[i].t_us = (i >= TIE_START) + (i >= TIE_END);
    write_file(events, COUNT);
    AUTO(event_file_close) EventFile *file = event_file_open(path, &err);
    uint64_t number;
    assert_true(event_file_seek(file, &number, 0, 1, &err) && number == TIE_START);
    assert_true(event_file_seek(file, &number, 0, 2, &err) && number == TIE_END);
}

static off_t file_bytes() {
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    return info.st_size;
}

static void size_follows_events_and_not_gaps(void **) {
    AUTO(free) Event *events = make_events(100000, 0, 1 << 30);
    write_file(events, 100000);
    assert_true(file_bytes() < 8 * 100000 + 200);
    write_file((Event[]){{.t_us = -(1LL << 61)}, {.t_us = 0}, {.t_us = 1LL << 61}}, 3);
    assert_true(file_bytes() < 200);
}

static void holds_many_clips(void **) {
    enum { CLIPS = 100000 };
    AUTO(free) Event *events = make_events(CLIPS + 2, 0, 1000);
    AUTO(event_writer_free) EventWriter *writer = event_writer_create(path, &err);
    for (size_t i = 0; i < CLIPS; i++)
        append_clip(writer, events + i, 3);
    assert_true(event_writer_finish(writer, &err));
    AUTO(event_file_close) EventFile *file = event_file_open(path, &err);
    assert_int_equal(event_file_clip_count(file), CLIPS);
    for (size_t i = 0; i < CLIPS; i += 997)
        check_clip(file, i, events + i, 3);
}

typedef struct {
    const EventFile *file;
    const Event *events;
} Shared;

enum { SHARED_EVENTS = 100000 };

static bool read_all(void *context, Error *thread_err) {
    const Shared *shared = context;
    Event read[100];
    for (size_t first = 0; first < SHARED_EVENTS; first += COUNT_OF(read)) {
        TRY(event_file_read(shared->file, read, first, COUNT_OF(read), thread_err));
        if (memcmp(read, shared->events + first, sizeof read) != 0)
            FAIL(thread_err, ERR_INTERNAL, "wrong events");
    }
    return true;
}

static void threads_share_a_file(void **) {
    AUTO(free) Event *events = make_events(SHARED_EVENTS, 0, 1000);
    write_file(events, SHARED_EVENTS);
    AUTO(event_file_close) EventFile *file = event_file_open(path, &err);
    assert_true(threads_run(4, read_all, &(Shared){file, events}, &err));
}

static void overwrite(long offset, int byte) {
    FILE *file = fopen(path, "r+b");
    assert_true(file && fseek(file, offset, SEEK_SET) == 0 && fputc(byte, file) == byte);
    fclose(file);
}

static void assert_refused(const char *cause) {
    assert_null(event_file_open(path, &err));
    assert_non_null(strstr(err.detail, cause));
}

static void refuses_unfinished_and_damaged_files(void **) {
    enum { COUNT = 40000 };
    AUTO(free) Event *events = make_events(COUNT, 0, 1 << 30);
    AUTO(event_writer_free) EventWriter *writer = event_writer_create(path, &err);
    append_clip(writer, events, COUNT);
    assert_refused("no header");

    write_file(events, COUNT);
    AUTO(event_file_close) EventFile *file = event_file_open(path, &err);
    assert_false(event_file_read(file, events, COUNT - 1, 2, &err));
    overwrite(48 + 8 * COUNT, 1);
    assert_refused("its index");
    assert_int_equal(truncate(path, file_bytes() - 1), 0);
    assert_refused("its size");
    overwrite(6, 2);
    assert_refused("version 2");
}

int main() {
    AUTO(close) int fd = mkstemp(path);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clips_read_back_and_seek),
        cmocka_unit_test(seek_finds_the_first_of_a_tie_that_spans_blocks),
        cmocka_unit_test(size_follows_events_and_not_gaps),
        cmocka_unit_test(holds_many_clips),
        cmocka_unit_test(threads_share_a_file),
        cmocka_unit_test(refuses_unfinished_and_damaged_files),
    };
    int failed = fd < 0 || cmocka_run_group_tests(tests, nullptr, nullptr);
    unlink(path);
    return failed;
}
