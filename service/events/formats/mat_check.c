// An element is a type, a length and its bytes, padded to a multiple of 8. Those of a matrix are
// more elements: its flags, dimensions and name, then its numbers or its fields.
#include "service/events/formats/mat_check.h"

#define ZLIB_CONST
#include <matio.h>
#include <zlib.h>

enum { WORD_BYTES = 4, TAG_BYTES = 8 };

typedef struct {
    Source *source;
    bool big_endian;
} Walk;

typedef struct {
    uint32_t type, bytes;
    uint64_t end, padded_end; // offsets in the source
} Element;

static bool refuse(const char *why, Error *err) {
    FAIL(err, ERR_UNREADABLE, "the MAT file is damaged or truncated: %s", why);
}

static bool refuse_cut(Error *err) {
    return refuse("a variable ends before its contents do", err);
}

static bool read_word(uint32_t *word, const Walk *walk, Error *err) {
    Bytes bytes;
    TRY(source_peek(walk->source, &bytes, WORD_BYTES, err));
    if (bytes.size < WORD_BYTES)
        LEAVE_AFTER(refuse_cut(err));
    *word = LOAD(uint32_t, bytes.data);
    *word = walk->big_endian ? __builtin_bswap32(*word) : *word;
    source_consume(walk->source, WORD_BYTES);
    return true;
}

// Up to 4 bytes may share 8 with their tag, whose first word then holds the length too.
static bool read_tag(Element *element, const Walk *walk, Error *err) {
    uint64_t start = source_offset(walk->source);
    uint32_t word;
    TRY(read_word(&word, walk, err));
    *element = (Element){.type = word & UINT16_MAX, .bytes = word >> 16};
    TRY(element->bytes || read_word(&element->bytes, walk, err));
    element->end = source_offset(walk->source) + element->bytes;
    element->padded_end = element->end + (start - element->end) % TAG_BYTES;
    return true;
}

// Stops early where the source ends.
static bool skip_to(const Walk *walk, uint64_t offset, Error *err) {
    uint64_t bytes = offset - MIN(offset, source_offset(walk->source));
    return source_skip(walk->source, &bytes, err);
}

static bool finish(const Walk *walk, const Element *element, Error *err) {
    TRY(skip_to(walk, element->end, err));
    return source_offset(walk->source) == element->end || refuse_cut(err);
}

// Goes from one part of a matrix, which must be whole, to the next.
static bool next_part(Element *part, const Walk *walk, const Element *matrix, Error *err) {
    TRY(finish(walk, part, err) && skip_to(walk, part->padded_end, err));
    TRY(read_tag(part, walk, err));
    return part->end <= matrix->end || refuse_cut(err);
}

static bool has_more(bool *more, const Walk *walk, uint64_t end, Error *err) {
    Bytes bytes;
    TRY(source_peek(walk->source, &bytes, 1, err));
    *more = bytes.size > 0 && source_offset(walk->source) + TAG_BYTES <= end;
    return true;
}

static bool check_matrix(const Walk *walk, const Element *matrix, int depth, Error *err);

// `part` is the struct's name. The length of its fields' names follows, then those, then a matrix
// for each field of each item.
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAT_MAX_NESTING
static bool check_fields(const Walk *walk, const Element *matrix, Element part, double items,
                         int depth, Error *err) {
    uint32_t name_bytes;
    TRY(next_part(&part, walk, matrix, err) && read_word(&name_bytes, walk, err));
    TRY(next_part(&part, walk, matrix, err));
    uint32_t fields = part.bytes / MAX(name_bytes, 1);
    for (double found = 0;; found++) {
        bool more;
        TRY(skip_to(walk, part.padded_end, err) && has_more(&more, walk, matrix->end, err));
        if (!more)
            return found == items * fields ||
                   refuse("a struct's dimensions do not fit the fields that it stores", err);
        TRY(read_tag(&part, walk, err));
        part.end = MIN(part.end, matrix->end);
        TRY(check_matrix(walk, &part, depth + 1, err));
    }
}

// Checks what can hold events, and stops anywhere within the matrix.
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAT_MAX_NESTING
static bool check_matrix(const Walk *walk, const Element *matrix, int depth, Error *err) {
    if (matrix->type != MAT_T_MATRIX || matrix->bytes == 0)
        return true;
    Element part;
    uint32_t flags;
    TRY(read_tag(&part, walk, err) && read_word(&flags, walk, err));
    uint8_t class = (uint8_t)flags;
    bool is_struct = class == MAT_C_STRUCT && depth < MAT_MAX_NESTING;
    if (!is_struct && (class < MAT_C_DOUBLE || class > MAT_C_UINT64))
        return true;
    TRY(next_part(&part, walk, matrix, err));
    double items = 1; // exact as far as an element can hold them
    for (uint32_t i = 0, size; i < part.bytes / WORD_BYTES; i++) {
        TRY(read_word(&size, walk, err));
        items *= size;
    }
    TRY(next_part(&part, walk, matrix, err));
    if (is_struct)
        return check_fields(walk, matrix, part, items, depth, err);
    if (items == 0 && part.padded_end >= matrix->end)
        return true;
    TRY(next_part(&part, walk, matrix, err));
    if (items * (double)Mat_SizeOf(part.type) != part.bytes || (items > 0 && part.bytes == 0))
        return refuse("a variable's dimensions do not fit the values that it stores", err);
    return finish(walk, &part, err);
}

typedef struct {
    Source *file;
    uint64_t end; // of the compressed bytes
    z_stream stream;
    int status;
} Inflater;

static void auto_inflater(Inflater *inflater) {
    inflateEnd(&inflater->stream);
}

static bool read_inflated(void *context, uint8_t *data, size_t *size, Error *err) {
    Inflater *inflater = context;
    z_stream *stream = &inflater->stream;
    stream->next_out = data;
    stream->avail_out = (uInt)*size;
    while (inflater->status == Z_OK && stream->avail_out > 0) {
        Bytes bytes;
        TRY(source_peek(inflater->file, &bytes, 1, err));
        uInt offered = (uInt)MIN(bytes.size, inflater->end - source_offset(inflater->file));
        stream->next_in = bytes.data;
        stream->avail_in = offered;
        inflater->status = inflate(stream, Z_NO_FLUSH);
        source_consume(inflater->file, offered - stream->avail_in);
    }
    *size -= stream->avail_out;
    int status = inflater->status;
    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
           refuse("a compressed variable does not unpack to what was saved", err);
}

static bool check_compressed(const Walk *file, const Element *packed, Sink *sink, Error *err) {
    AUTO(inflater) Inflater inflater = {.file = file->source, .end = packed->end};
    if (inflateInit(&inflater.stream) != Z_OK)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    AUTO(source_close) Source *source = source_create(read_inflated, &inflater, nullptr, err);
    Walk walk = {source, file->big_endian};
    Element matrix;
    TRY(source && read_tag(&matrix, &walk, err) && check_matrix(&walk, &matrix, 0, err));
    TRY(skip_to(&walk, UINT64_MAX, err));
    if (inflater.status == Z_BUF_ERROR) // some writers never end the stream
        sink_warn(sink, "a compressed variable ends without its checksum, so it may be damaged");
    return true;
}

bool mat_check(const Reading *reading, bool big_endian, Error *err) {
    Walk walk = {reading->source, big_endian};
    for (Element variable = {.end = MAT_HEADER_BYTES};;) {
        bool more;
        TRY(finish(&walk, &variable, err) && has_more(&more, &walk, UINT64_MAX, err));
        if (!more)
            return true;
        TRY(read_tag(&variable, &walk, err));
        TRY(variable.type == MAT_T_COMPRESSED
                ? check_compressed(&walk, &variable, reading->sink, err)
                : check_matrix(&walk, &variable, 0, err));
    }
}
