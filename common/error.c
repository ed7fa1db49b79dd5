#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ERROR_ROW(constant, name, status) [constant] = {name, status},
static const struct {
    const char *name;
    unsigned status;
} codes[] = {ERROR_CODES(ERROR_ROW)};

// The formatted text, then `rest` after a colon. Any argument may point into err->detail.
[[gnu::format(printf, 3, 0)]] static void describe(Error *err, const char *rest, const char *format,
                                                   va_list args) {
    char text[sizeof err->detail];
    size_t used = (size_t)vsnprintf(text, sizeof text, format, args);
    if (*rest && used < sizeof text)
        snprintf(text + used, sizeof text - used, ": %s", rest);
    memcpy(err->detail, text, sizeof text);
}

void error_set(Error *err, ErrorCode code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    err->code = code;
    describe(err, "", format, args);
    va_end(args);
}

void error_set_errno(Error *err, const char *format, ...) {
    int cause = errno;
    char buffer[128];
    va_list args;
    va_start(args, format);
    err->code = cause == ENOSPC || cause == EDQUOT || cause == EFBIG ? ERR_NO_SPACE
                : cause == ENOMEM                                    ? ERR_NO_MEMORY
                                                                     : ERR_INTERNAL;
    describe(err, strerror_r(cause, buffer, sizeof buffer), format, args);
    va_end(args);
}

void error_add_context(Error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    describe(err, err->detail, format, args);
    va_end(args);
}

const char *error_name(ErrorCode code) {
    return codes[code].name;
}

ErrorCode error_from_name(const char *name) {
    for (ErrorCode code = 0; code < ERROR_CODE_COUNT; code++)
        if (strcmp(codes[code].name, name) == 0)
            return code;
    return ERR_INTERNAL;
}

unsigned error_http_status(ErrorCode code) {
    return codes[code].status;
}
