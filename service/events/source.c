#include "service/events/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/buffers.h"
#include "common/text.h"
#include "storage/files.h"

#define COPY "a temporary copy of the file"

enum { READ_SIZE = BUFFER_SIZE(1 << 18) }; // stays in the L2 cache between the read and the parser

struct Source {
    SourceRead *read;
    void *context;
    const char *scratch;
    int fd;
    char *path; // of a plain file with the whole content, if there is one
    bool is_copy, ended;
    ARRAY(uint8_t) buffer; // [start, buffer.count) is unread
    size_t start;
    uint64_t offset;
};

static bool read_file(void *fd, uint8_t *data, size_t *size, Error *err) {
    ssize_t n = TEMP_FAILURE_RETRY(read(*(int *)fd, data, *size));
    if (n < 0)
        FAIL_ERRNO(err, "cannot read the file");
    *size = (size_t)n;
    return true;
}

Source *source_create(SourceRead *read, void *context, const char *scratch, Error *err) {
    Source *source = NEW(Source, err);
    TRY(source);
    *source = (Source){read, context, scratch, .fd = -1};
    return source;
}

Source *source_open(const char *path, const char *scratch, Error *err) {
    AUTO(source_close) Source *source = source_create(read_file, nullptr, scratch, err);
    TRY(source);
    source->context = &source->fd;
    source->fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (source->fd < 0 || fstat(source->fd, &info) != 0)
        FAIL_ERRNO(err, "cannot open the file");
    if (S_ISREG(info.st_mode))
        TRY(source->path = text_format(err, "%s", path));
    return TAKE(source);
}

void source_close(Source *source) {
    if (!source)
        return;
    auto_close(&source->fd);
    if (source->is_copy)
        unlink(source->path);
    free(source->path);
    free(source->buffer.items);
    free(source);
}

// The buffer grows with the bytes that really arrive, never with a size that the file declares.
static bool refill(Source *source, Error *err) {
    size_t unread = source->buffer.count - source->start;
    if (source->start > 0)
        memmove(source->buffer.items, source->buffer.items + source->start, unread);
    source->start = 0;
    source->buffer.count = unread;
    if (source->buffer.capacity < unread + READ_SIZE / 2 + SOURCE_PADDING)
        TRY(RESERVE(source->buffer, unread + READ_SIZE + SOURCE_PADDING, err));
    size_t size = MIN(READ_SIZE, source->buffer.capacity - unread - SOURCE_PADDING);
    TRY(source->read(source->context, source->buffer.items + unread, &size, err));
    source->ended = size == 0;
    source->buffer.count += size;
    memset(source->buffer.items + source->buffer.count, 0, SOURCE_PADDING);
    return true;
}

bool source_peek(Source *source, Bytes *bytes, size_t wanted, Error *err) {
    while (source->buffer.count - source->start < MAX(wanted, 1) && !source->ended)
        TRY(refill(source, err));
    *bytes = (Bytes){source->buffer.items + source->start, source->buffer.count - source->start};
    return true;
}

void source_consume(Source *source, size_t count) {
    source->start += count;
    source->offset += count;
}

bool source_skip(Source *source, uint64_t *count, Error *err) {
    for (Bytes bytes = {.size = 1}; *count > 0 && bytes.size > 0;) {
        TRY(source_peek(source, &bytes, 1, err));
        size_t n = MIN(bytes.size, *count);
        source_consume(source, n);
        *count -= n;
    }
    return true;
}

uint64_t source_offset(const Source *source) {
    return source->offset;
}

static bool copy_rest(Source *source, int fd, Error *err) {
    for (Bytes bytes = {.size = 1}; bytes.size > 0; source_consume(source, bytes.size))
        TRY(source_peek(source, &bytes, READ_SIZE / 2, err) &&
            file_check_room(source->scratch, COPY, err) &&
            file_write(fd, bytes.data, bytes.size, COPY, err));
    if (lseek(fd, 0, SEEK_SET) != 0)
        FAIL_ERRNO(err, "cannot read " COPY);
    return true;
}

const char *source_as_file(Source *source, Error *err) {
    if (source->path)
        return source->path;
    if (source->offset > 0)
        FAIL(err, ERR_INTERNAL, "the start of the file was already passed over");
    AUTO(free) char *path = text_format(err, "%s/copy-XXXXXX", source->scratch);
    TRY(path);
    AUTO(close) int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot create " COPY);
    if (!copy_rest(source, fd, err))
        LEAVE_AFTER(unlink(path));
    auto_close(&source->fd);
    source->read = read_file;
    source->context = &source->fd;
    source->fd = take_fd(&fd);
    source->path = TAKE(path);
    source->is_copy = true;
    source->ended = false;
    source->offset = 0;
    return source->path;
}

bool source_is_file(const Source *source) {
    return source->path;
}
