// A function that can fail takes `Error *err` last, and returns false or null once it has filled
// it.
#pragma once

#include <stddef.h>

// X(constant, the stable `code` that clients see, HTTP status)
#define ERROR_CODES(X)                                                                             \
    X(ERR_INTERNAL, "internal", 500)                                                               \
    X(ERR_MALFORMED, "malformed_request", 400)                                                     \
    X(ERR_UNAUTHORIZED, "unauthorized", 401)                                                       \
    X(ERR_FORBIDDEN, "forbidden", 403)                                                             \
    X(ERR_NOT_FOUND, "not_found", 404)                                                             \
    X(ERR_METHOD, "method_not_allowed", 405)                                                       \
    X(ERR_IN_USE, "in_use", 409)                                                                   \
    X(ERR_CONFLICT, "conflict", 409)                                                               \
    X(ERR_VERSION, "unsupported_version", 412)                                                     \
    X(ERR_TOO_LARGE, "too_large", 413)                                                             \
    X(ERR_QUOTA, "quota_exceeded", 413)                                                            \
    X(ERR_MEDIA_TYPE, "unsupported_media_type", 415)                                               \
    X(ERR_RANGE, "range_not_satisfiable", 416)                                                     \
    X(ERR_INVALID, "invalid_value", 422)                                                           \
    X(ERR_UNREADABLE, "unreadable_file", 422)                                                      \
    X(ERR_AMBIGUOUS, "ambiguous_file", 422)                                                        \
    X(ERR_LIMIT, "limit_exceeded", 422)                                                            \
    X(ERR_NO_EVENTS, "no_events", 422)                                                             \
    X(ERR_DIVERGED, "diverged", 422)                                                               \
    X(ERR_KEY_REUSED, "idempotency_key_reused", 422)                                               \
    X(ERR_TOO_MANY, "too_many_requests", 429)                                                      \
    X(ERR_CRASHED, "worker_crashed", 500)                                                          \
    X(ERR_NO_MEMORY, "out_of_memory", 503)                                                         \
    X(ERR_UNAVAILABLE, "unavailable", 503)                                                         \
    X(ERR_NO_SPACE, "no_space", 507)

#define ERROR_CONSTANT(constant, name, status) constant,
typedef enum { ERROR_CODES(ERROR_CONSTANT) ERROR_CODE_COUNT } ErrorCode;

typedef struct {
    ErrorCode code;
    // The cause and the way out. It may quote users' bytes: pass it through text_printable().
    char detail[768];
} Error;

[[gnu::format(printf, 3, 4)]]
void error_set(Error *err, ErrorCode code, const char *format, ...);
// Appends strerror(errno); the code follows from errno (a full disk is ERR_NO_SPACE).
[[gnu::format(printf, 2, 3)]]
void error_set_errno(Error *err, const char *format, ...);
// Puts "context: " before the detail.
[[gnu::format(printf, 2, 3)]]
void error_add_context(Error *err, const char *format, ...);

const char *error_name(ErrorCode code);
ErrorCode error_from_name(const char *name); // ERR_INTERNAL if unknown
unsigned error_http_status(ErrorCode code);

// Statements that leave the calling function with 0, which is both false and null.
#define LEAVE_AFTER(call)                                                                          \
    do {                                                                                           \
        call;                                                                                      \
        return 0;                                                                                  \
    } while (0)
#define FAIL(...) LEAVE_AFTER(error_set(__VA_ARGS__))
#define FAIL_ERRNO(...) LEAVE_AFTER(error_set_errno(__VA_ARGS__))
#define FAIL_CONTEXT(...) LEAVE_AFTER(error_add_context(__VA_ARGS__))
#define TRY(succeeded)                                                                             \
    do {                                                                                           \
        if (!(succeeded))                                                                          \
            return 0;                                                                              \
    } while (0)
