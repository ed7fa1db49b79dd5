#include "api/http/reply.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/text.h"

enum { RETRY_SECONDS = 2 };

bool reply_with(Request *request, unsigned status, struct MHD_Response *response, Error *err) {
    if (request->response)
        MHD_destroy_response(request->response);
    request->status = status;
    request->response = response;
    if (!response)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return reply_header(request, err, "X-Content-Type-Options", "nosniff");
}

bool reply_header(Request *request, Error *err, const char *name, const char *format, ...) {
    char value[2048];
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(value, sizeof value, format, args);
    va_end(args);
    if (length >= sizeof value || !MHD_add_response_header(request->response, name, value))
        FAIL(err, ERR_INTERNAL, "cannot set the %s header", name);
    return true;
}

bool reply_empty(Request *request, Error *err) {
    return reply_with(request, MHD_HTTP_NO_CONTENT,
                      MHD_create_response_from_buffer(0, nullptr, MHD_RESPMEM_PERSISTENT), err);
}

// 15 digits give back the decimals that a user typed, where 17 would show 0.1 as 0.1000...01.
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

// json_dumpf(), except that verbatim text is copied as it is.
static bool write_json(FILE *out, json_t *json) {
    if (json_verbatim_text(json))
        return fputs(json_verbatim_text(json), out) >= 0;
    if (json_array_size(json) > 0) {
        for (size_t i = 0; i < json_array_size(json); i++)
            TRY(fputc(i ? ',' : '[', out) >= 0 && write_json(out, json_array_get(json, i)));
        return fputc(']', out) >= 0;
    }
    if (json_object_size(json) == 0)
        return json_dumpf(json, out, DUMP_FLAGS) == 0;
    char before = '{';
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value) {
        json_auto_t *name = json_string(key);
        TRY(fputc(before, out) >= 0 && write_json(out, name) && fputc(':', out) >= 0 &&
            write_json(out, value));
        before = ',';
    }
    return fputc('}', out) >= 0;
}

static char *dump_with_verbatim(const json_t *json) {
    AUTO(free) char *text = nullptr;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    TRY(out);
    bool written = write_json(out, (json_t *)json);
    return fclose(out) == 0 && written ? TAKE(text) : nullptr;
}

json_t *reply_render(const json_t *json, Error *err) {
    AUTO(free) char *text = dump_with_verbatim(json);
    return json_made(text ? json_sprintf("%c%s", '\0', text) : nullptr, err);
}

static bool reply_serialized(Request *request, unsigned status, const json_t *json,
                             const char *type, Error *err) {
    char *text =
        request->kind == KIND_JOB ? dump_with_verbatim(json) : json_dumps(json, DUMP_FLAGS);
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    size_t length = strlen(text);
    text[length++] = '\n'; // in place of the NUL, so that a shell's prompt starts on its own line
    struct MHD_Response *response =
        MHD_create_response_from_buffer(length, text, MHD_RESPMEM_MUST_FREE);
    if (!response)
        free(text);
    return reply_with(request, status, response, err) &&
           reply_header(request, err, "Content-Type", "%s", type) &&
           reply_header(request, err, "Cache-Control", "no-store");
}

bool reply_json(Request *request, unsigned status, json_t *json, Error *err) {
    json_auto_t *owned = json;
    return owned && reply_serialized(request, status, owned, "application/json", err);
}

bool reply_problem(Request *request, Error *problem) {
    unsigned status = error_http_status(problem->code);
    json_auto_t *json = json_pack("{ss ss si ss ss ss}", "type", "about:blank", "title",
                                  MHD_get_reason_phrase_for(status), "status", (int)status, "code",
                                  error_name(problem->code), "detail",
                                  text_printable(problem->detail), "request_id", request->log_id);
    Error err;
    TRY(reply_serialized(request, status, json, "application/problem+json", &err));
    if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
        return reply_header(request, &err, "Retry-After", "%d", RETRY_SECONDS);
    return status != MHD_HTTP_UNAUTHORIZED ||
           reply_header(request, &err, "WWW-Authenticate", "Bearer realm=\"event-lstm\"");
}
