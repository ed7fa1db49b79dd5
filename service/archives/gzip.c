#include "service/archives/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

struct Gzip {
    Source *input;
    Unpacking *unpacking;
    z_stream stream;
    bool between_members; // bgzip and `cat` join several
};

Gzip *gzip_open(Source *input, Unpacking *unpacking, Error *err) {
    enum { GZIP_WRAPPER = 16 };
    AUTO(gzip_close) Gzip *gzip = NEW(Gzip, err);
    TRY(gzip);
    gzip->input = input;
    gzip->unpacking = unpacking;
    if (inflateInit2(&gzip->stream, MAX_WBITS + GZIP_WRAPPER) != Z_OK)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return TAKE(gzip);
}

void gzip_close(Gzip *gzip) {
    if (gzip)
        inflateEnd(&gzip->stream);
    free(gzip);
}

static bool inflate_some(Gzip *gzip, Bytes bytes, Error *err) {
    z_stream *stream = &gzip->stream;
    if (gzip->between_members && bytes.data[0] == 0) { // tar pads what it writes to a pipe
        source_consume(gzip->input, 1);
        return true;
    }
    stream->next_in = bytes.data;
    stream->avail_in = (uInt)bytes.size;
    int status = inflate(stream, Z_NO_FLUSH);
    source_consume(gzip->input, bytes.size - stream->avail_in);
    if (status == Z_MEM_ERROR)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    if (status != Z_OK && status != Z_STREAM_END)
        FAIL(err, ERR_UNREADABLE, "the gzip file is damaged or cut off (%s)",
             stream->msg ? stream->msg : "it ends early");
    gzip->between_members = status == Z_STREAM_END;
    if (gzip->between_members)
        inflateReset(stream);
    return true;
}

bool gzip_read(void *context, uint8_t *data, size_t *size, Error *err) {
    Gzip *gzip = context;
    gzip->stream.next_out = data;
    gzip->stream.avail_out = (uInt)*size;
    while (gzip->stream.avail_out > 0) {
        Bytes bytes;
        TRY(source_peek(gzip->input, &bytes, 1, err));
        if (bytes.size == 0 && gzip->between_members)
            break;
        TRY(inflate_some(gzip, bytes, err));
    }
    *size -= gzip->stream.avail_out;
    return unpacking_add_bytes(&gzip->unpacking->unpacked_bytes, *size, err);
}
