#include "service/events/export.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "storage/files.h"

#define MAGIC "\x93NUMPY"
#define WHAT "the .npy file"

// Signed, so that NumPy's differences of coordinates and 2p - 1 do not wrap around.
typedef struct __attribute__((packed)) {
    int16_t x, y;
    int64_t t_us;
    int8_t on;
} Row;

enum {
    HEADER_BYTES = 192, // a multiple of 64, as the format asks, with room for any count
    BATCH_EVENTS = 4096,
    SAVE_BYTES = 1 << 18,
};

typedef struct {
    char bytes[HEADER_BYTES];
} Header;

const Field export_fields[] = {
    {FIELD(ExportRange, t_start_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US,
     .help = "only events at or after this time, on the recording's own clock"},
    {FIELD(ExportRange, t_end_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US,
     .help = "only events before this time"},
    {},
};

bool export_parse_range(ExportRange *range, const json_t *given, Error *err) {
    json_auto_t *parsed = fields_parse(range, export_fields, given, err);
    TRY(parsed);
    if (range->t_end_us != FIELD_UNSET && range->t_start_us > range->t_end_us)
        FAIL(err, ERR_INVALID, "\"t_start_us\" (%" PRId64 ") is after \"t_end_us\" (%" PRId64 ")",
             range->t_start_us, range->t_end_us);
    return true;
}

// Version 1.0. NumPy puts a comma before the closing brace, which tells its files from ours.
static Header make_header(uint64_t events) {
    Header header = {MAGIC "\1\0"};
    char *length = header.bytes + strlen(MAGIC) + 2, *text = length + 2;
    size_t room = (size_t)(header.bytes + HEADER_BYTES - text);
    *length = (char)room;
    size_t used =
        (size_t)snprintf(text, room,
                         "{'descr': [('x', '<i2'), ('y', '<i2'), ('t', '<i8'), ('p', '|i1')], "
                         "'fortran_order': False, 'shape': (%" PRIu64 ",)}",
                         events);
    memset(text + used, ' ', room - used);
    text[room - 1] = '\n';
    return header;
}

Export *export_open(const char *path, ExportRange range, Error *err) {
    AUTO(export_close) Export *export = NEW(Export, err);
    TRY(export && (export->file = event_file_open(path, err)));
    uint64_t end;
    int64_t end_us = range.t_end_us == FIELD_UNSET ? INT64_MAX : range.t_end_us;
    TRY(event_file_seek(export->file, &export->first, 0, range.t_start_us, err));
    TRY(event_file_seek(export->file, &end, 0, end_us, err));
    export->events = end - export->first;
    export->bytes = HEADER_BYTES + export->events * sizeof(Row);
    return TAKE(export);
}

void export_close(Export *export) {
    if (!export)
        return;
    event_file_close(export->file);
    free(export);
}

// Fills `data` with up to `size` bytes of the rows from `offset` on, and returns how many.
static size_t read_rows(const Export *export, char *data, uint64_t offset, size_t size,
                        Error *err) {
    Event events[BATCH_EVENTS];
    Row rows[BATCH_EVENTS];
    size_t skipped = offset % sizeof(Row);
    size = MIN(size, sizeof rows - skipped);
    size_t count = (skipped + size + sizeof(Row) - 1) / sizeof(Row);
    TRY(event_file_read(export->file, events, export->first + offset / sizeof(Row), count, err));
    for (size_t i = 0; i < count; i++)
        rows[i] =
            (Row){(int16_t)events[i].x, (int16_t)events[i].y, events[i].t_us, (int8_t)events[i].on};
    memcpy(data, (char *)rows + skipped, size);
    return size;
}

bool export_read(const Export *export, void *data, uint64_t offset, size_t size, Error *err) {
    size_t done = 0;
    if (offset < HEADER_BYTES) {
        Header header = make_header(export->events);
        done = MIN(size, HEADER_BYTES - offset);
        memcpy(data, header.bytes + offset, done);
    }
    for (size_t n; done < size; done += n)
        TRY(n = read_rows(export, (char *)data + done, offset + done - HEADER_BYTES, size - done,
                          err));
    return true;
}

bool export_save(const Export *export, const char *path, Error *err) {
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot create " WHAT);
    AUTO(free) char *block = allocate(SAVE_BYTES, 1, err);
    TRY(block);
    for (uint64_t offset = 0; offset < export->bytes; offset += SAVE_BYTES) {
        size_t size = MIN(export->bytes - offset, SAVE_BYTES);
        TRY(export_read(export, block, offset, size, err) &&
            file_write(fd, block, size, WHAT, err));
    }
    return true;
}

bool export_recognise(bool *ours, const char *path) {
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    Header found = {{}};
    // A file that cannot be read may be anyone's.
    bool is_npy = fd < 0 || read(fd, &found, sizeof found) < 0 ||
                  memcmp(found.bytes, MAGIC, strlen(MAGIC)) == 0;
    Header own = make_header((uint64_t)(lseek(fd, 0, SEEK_END) - HEADER_BYTES) / sizeof(Row));
    *ours = memcmp(&found, &own, sizeof own) == 0;
    return is_npy;
}
