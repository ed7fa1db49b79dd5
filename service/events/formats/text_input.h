// A text file as runs of whole lines, in UTF-8 or another superset of ASCII.
#pragma once

#include "service/events/source.h"

typedef struct {
    const char *at, *end;
} Span;

typedef struct TextInput TextInput;

// Passes over a byte-order mark, which also tells whether the file is UTF-16.
TextInput *text_input_open(Source *source, Error *err);
void text_input_close(TextInput *input);
DEFINE_AUTO(TextInput, text_input_close)

// The next lines, about `wanted` bytes or more; none where the file ends. Only the file's last line
// can lack a line end. SOURCE_PADDING readable bytes follow, and all stays valid until the next
// call.
bool text_input_read(TextInput *input, Span *lines, size_t wanted, Error *err);

bool text_is_utf16(Bytes head);

// Takes the first line off `lines`, and returns it without its LF, CRLF or CR.
Span text_take_line(Span *lines);

static inline size_t span_size(Span span) {
    return (size_t)(span.end - span.at);
}

// The arguments for "%.*s" that quote a span in a message.
#define SPAN_QUOTED(span) (int)MIN(span_size(span), 80), (span).at
