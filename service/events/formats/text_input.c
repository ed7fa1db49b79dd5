#include "service/events/formats/text_input.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

enum { MAX_LINE_BYTES = 1 << 16 };

struct TextInput {
    Source *source;
    bool is_utf16;
    iconv_t converter;
    ARRAY(uint8_t) converted;
    size_t given; // bytes that the last read handed out
};

bool text_is_utf16(Bytes head) {
    return head.size >= 2 &&
           (memcmp(head.data, "\xff\xfe", 2) == 0 || memcmp(head.data, "\xfe\xff", 2) == 0);
}

TextInput *text_input_open(Source *source, Error *err) {
    Bytes head;
    TRY(source_peek(source, &head, 3, err));
    AUTO(text_input_close) TextInput *input = NEW(TextInput, err);
    TRY(input);
    input->source = source;
    if (head.size >= 3 && memcmp(head.data, "\xef\xbb\xbf", 3) == 0)
        source_consume(source, 3);
    if (text_is_utf16(head)) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter == -1)
            FAIL_ERRNO(err, "cannot read UTF-16");
        input->converter = converter;
        input->is_utf16 = true;
    }
    return TAKE(input);
}

void text_input_close(TextInput *input) {
    if (!input)
        return;
    if (input->is_utf16)
        iconv_close(input->converter);
    free(input->converted.items);
    free(input);
}

static bool peek_utf16(TextInput *input, Bytes *bytes, size_t wanted, Error *err) {
    auto text = &input->converted;
    text->count -= input->given;
    if (input->given > 0)
        memmove(text->items, text->items + input->given, text->count);
    for (size_t used = 1; used > 0 && text->count < wanted;) {
        Bytes raw;
        TRY(source_peek(input->source, &raw, 4, err)); // the longest character
        size_t left = raw.size, room = 2 * raw.size;
        TRY(RESERVE(*text, text->count + room + SOURCE_PADDING, err));
        char *from = (char *)raw.data, *to = (char *)text->items + text->count;
        if (iconv(input->converter, &from, &left, &to, &room) == (size_t)-1 && errno != EINVAL)
            FAIL(err, ERR_UNREADABLE, "the file begins as UTF-16 text, but is damaged");
        memset(to, 0, SOURCE_PADDING);
        text->count = (size_t)(to - (char *)text->items);
        used = raw.size - left;
        source_consume(input->source, used);
    }
    *bytes = (Bytes){text->items, text->count};
    return true;
}

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

bool text_input_read(TextInput *input, Span *lines, size_t wanted, Error *err) {
    Bytes bytes;
    wanted = MAX(wanted, MAX_LINE_BYTES);
    if (input->is_utf16) {
        TRY(peek_utf16(input, &bytes, wanted, err));
    } else {
        source_consume(input->source, input->given);
        TRY(source_peek(input->source, &bytes, wanted, err));
    }
    const char *text = (const char *)bytes.data;
    size_t size = bytes.size;
    if (size >= wanted) {
        size -= text[size - 1] == '\r'; // its LF may be yet to come
        while (size > 0 && !is_line_end(text[size - 1]))
            size--;
        if (size == 0)
            FAIL(err, ERR_UNREADABLE,
                 "a line is longer than %d bytes, so this is no list of events", MAX_LINE_BYTES);
    }
    input->given = size;
    *lines = (Span){text, text + size};
    return true;
}

Span text_take_line(Span *lines) {
    Span line = {lines->at, lines->at};
    while (line.end < lines->end && !is_line_end(*line.end))
        line.end++;
    lines->at = line.end;
    if (lines->at < lines->end && *lines->at == '\r')
        lines->at++;
    if (lines->at < lines->end && *lines->at == '\n')
        lines->at++;
    return line;
}
