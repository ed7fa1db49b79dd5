#include "service/events/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { READ_SIZE = 1 << 18 }; // stays in the L2 cache between the read and the parser

struct Source {
    int fd;
    bool ended;
    ARRAY(uint8_t) buffer; // [start, buffer.count) is unread
    size_t start;
    uint64_t offset;
};

Source *source_open(const char *path, Error *err) {
    AUTO(source_close) Source *source = NEW(Source, err);
    TRY(source);
    source->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (source->fd < 0)
        FAIL_ERRNO(err, "cannot open the file");
    return TAKE(source);
}

void source_close(Source *source) {
    if (!source)
        return;
    auto_close(&source->fd);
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
    TRY(RESERVE(source->buffer, unread + READ_SIZE + SOURCE_PADDING, err));
    ssize_t n = TEMP_FAILURE_RETRY(read(source->fd, source->buffer.items + unread, READ_SIZE));
    if (n < 0)
        FAIL_ERRNO(err, "cannot read the file");
    source->ended = n == 0;
    source->buffer.count += (size_t)n;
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
