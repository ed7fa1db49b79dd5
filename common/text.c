#include "common/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

char *text_format(Error *err, const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return text;
}

char *text_printable(char *text) {
    for (char *at = text, *end = text + strlen(text); at < end;) {
        ucs4_t c;
        int length = u8_mbtoucr(&c, (const uint8_t *)at, (size_t)(end - at));
        if (length < 0 || c < 0x20 || (c >= 0x7f && c < 0xa0))
            *at++ = '?';
        else
            at += length;
    }
    return text;
}
