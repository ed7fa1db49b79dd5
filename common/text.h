#pragma once

#include "common/error.h"

// A new formatted string, released with free().
[[gnu::format(printf, 2, 3)]]
char *text_format(Error *err, const char *format, ...);

// Replaces control characters and bytes that are not UTF-8 with '?', in place, so that the text
// can go into JSON, a log or a terminal. Returns `text`.
char *text_printable(char *text);
