#include "api/http/idempotency.h"

#include <string.h>

#include "api/http/body.h"
#include "api/http/reply.h"
#include "common/json.h"

enum { MAX_KEY_BYTES = 255 };

// What a request means, not how it was sent: a form's boundary, or the order of a JSON object's
// members, may change between tries.
static bool take_fingerprint(Request *request, const char *particulars, Error *err) {
    const Body *body = request->body;
    char file[SHA256_HEX_SIZE] = "";
    TRY(body->json || !body->upload || upload_sha256(body->upload, file, err));
    json_auto_t *parts = json_pack(
        "[i s? s? O? O? s]", (int)request->kind, body->upload ? nullptr : request->id, body->name,
        json_object_size(request->options) ? request->options : nullptr, body->json, file);
    if (particulars)
        json_array_append_new(parts, json_string_nocheck(particulars));
    AUTO(free) char *text = json_dumps(parts, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        FAIL(err, ERR_MALFORMED, "the request holds text that is not UTF-8");
    return sha256_of(request->caller.fingerprint, text, strlen(text), err);
}

// JSON's null if the key is new.
static json_t *replay(Request *request, const Creation *creation, Error *err) {
    json_auto_t *earlier = library_find_earlier(&request->caller, err);
    const char *id = json_string_value(earlier);
    if (!id)
        return TAKE(earlier);
    request->replayed = true;
    json_t *object = creation->get ? creation->get(request, id, err)
                                   : library_get(&request->caller, request->kind, id, err);
    if (!object && err->code == ERR_NOT_FOUND)
        FAIL(err, ERR_CONFLICT,
             "the request with this Idempotency-Key made %s, which has been deleted since; use a "
             "new key to make it again",
             id);
    return object;
}

json_t *create_once(Request *request, Creation creation, Error *err) {
    const char *key = request_header(request, "Idempotency-Key");
    if (!key)
        return creation.create(request, err);
    if (!*key || strlen(key) > MAX_KEY_BYTES)
        FAIL(err, ERR_INVALID, "the Idempotency-Key must have 1 to %d bytes, such as a UUID",
             MAX_KEY_BYTES);
    request->caller.key = key;
    TRY(take_fingerprint(request, creation.particulars, err));
    json_t *object = replay(request, &creation, err);
    if (!json_is_null(object))
        return object;
    if ((object = creation.create(request, err)))
        return object;
    // Of two requests at once with one key, the later fails as it commits.
    object = replay(request, &creation, err);
    return json_is_null(object) ? nullptr : object;
}

bool reply_location(Request *request, const char *noun, const json_t *object, Error *err) {
    return reply_header(request, err, "Location", "/v1/%ss/%s", noun, json_text_at(object, "id")) &&
           (!request->replayed || reply_header(request, err, "Idempotent-Replayed", "true"));
}
