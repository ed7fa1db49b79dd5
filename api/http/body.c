#include "api/http/body.h"

#include <inttypes.h>
#include <string.h>

#include "api/http/form.h"

void body_clear(Body *body) {
    form_free(body->form);
    transfer_free(body->transfer);
    upload_free(body->upload);
    free(body->finished_id);
    json_decref(body->json);
    free(body->text.items);
    free(body->fields.items);
    free(body->name);
    *body = (Body){0};
}

bool body_check_json_size(const Body *body, uint64_t bytes, Error *err) {
    if (bytes > (uint64_t)body->max_json_bytes)
        FAIL(err, ERR_TOO_LARGE,
             "the body is over the limit of %" PRId64 " bytes for JSON (--max-json-bytes)",
             body->max_json_bytes);
    return true;
}

static bool text_begin(Request *request, const Field *fields, Error *err) {
    return request_read_query(request, fields, err) &&
           body_check_json_size(request->body, request_declared_bytes(request), err);
}

bool body_append_text(Body *body, const char *data, size_t size, Error *err) {
    TRY(RESERVE(body->text, body->text.count + size, err));
    memcpy(body->text.items + body->text.count, data, size);
    body->text.count += size;
    return true;
}

static bool text_write(Request *request, const char *data, size_t size, Error *err) {
    Body *body = request->body;
    return body_check_json_size(body, body->text.count + size, err) &&
           body_append_text(body, data, size, err);
}

static bool json_finish(Request *request, Error *err) {
    Body *body = request->body;
    if (body->text.count == 0)
        FAIL(err, ERR_MALFORMED, "the body is empty; send a JSON object");
    if (body->text.count >= 2 && memcmp(body->text.items, "\xff\xfe", 2) == 0)
        FAIL(err, ERR_MALFORMED, "the JSON is UTF-16 text; save it as UTF-8");
    // Windows editors start a UTF-8 file with a byte order mark.
    size_t mark = body->text.count >= 3 && memcmp(body->text.items, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t cause;
    body->json = json_loadb(body->text.items + mark, body->text.count - mark,
                            JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &cause);
    if (!body->json)
        FAIL(err, ERR_MALFORMED, "malformed JSON at line %d, column %d: %s", cause.line,
             cause.column, cause.text);
    return true;
}

const BodyReader ignored_body = {text_begin, text_write, NULL};
const BodyReader json_body = {text_begin, text_write, json_finish};
