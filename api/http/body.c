#include "api/http/body.h"

#include <inttypes.h>
#include <string.h>

#include "api/http/form.h"
#include "common/lock.h"

// Parsed JSON takes many times the memory of its text. So each user's large bodies together may be
// only as large as two of the largest, and none may be mostly brackets, which cost the most.
enum { SMALL_TEXT_BYTES = 1 << 18, LARGEST_AT_ONCE = 2, BYTES_A_CONTAINER = 16 };

static pthread_mutex_t charged_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Body) charged;

static bool charge(Body *body, size_t bytes, Error *err) {
    LOCKED(&charged_mutex);
    size_t total = bytes;
    for (const Body *other = LIST_FIRST(&charged); other; other = LIST_NEXT(other, link))
        if (other != body && strcmp(other->user, body->user) == 0)
            total += other->charged_bytes;
    if (total > MAX(bytes, LARGEST_AT_ONCE * (size_t)body->max_json_bytes))
        FAIL(err, ERR_TOO_MANY,
             "you have too many large JSON bodies in progress; send fewer at once");
    if (body->charged_bytes == 0)
        LIST_INSERT_HEAD(&charged, body, link);
    body->charged_bytes = bytes;
    return true;
}

void body_clear(Body *body) {
    if (body->charged_bytes > 0) {
        LOCKED(&charged_mutex);
        LIST_REMOVE(body, link);
    }
    form_free(body->form);
    transfer_free(body->transfer);
    upload_free(body->upload);
    free(body->finished_id);
    json_decref(body->json);
    free(body->text.items);
    free(body->fields.items);
    free(body->name);
    *body = (Body){};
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
    TRY(body->text.count + size <= SMALL_TEXT_BYTES || charge(body, body->text.count + size, err));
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
    size_t containers = 0;
    for (size_t i = 0; i < body->text.count; i++)
        containers += body->text.items[i] == '{' || body->text.items[i] == '[';
    if (body->charged_bytes > 0 && containers > body->text.count / BYTES_A_CONTAINER)
        FAIL(err, ERR_MALFORMED, "the JSON has more objects and lists than any request can use");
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

const BodyReader ignored_body = {text_begin, text_write, nullptr};
const BodyReader json_body = {text_begin, text_write, json_finish};
