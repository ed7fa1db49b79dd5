#include "api/http/tus_headers.h"

#include <gnutls/gnutls.h>
#include <string.h>
#include <time.h>

#include "api/http/body.h"
#include "api/http/reply.h"
#include "common/json.h"
#include "common/text.h"

#define BODY_TYPE "application/offset+octet-stream"

enum { MAX_METADATA_BYTES = 4096 };

bool tus_check_version(const Request *request, Error *err) {
    const char *version = request_header(request, "Tus-Resumable");
    if (!version || strcmp(version, TUS_VERSION) != 0)
        FAIL(err, ERR_VERSION,
             "this server speaks tus " TUS_VERSION "; send the header Tus-Resumable: " TUS_VERSION);
    return true;
}

bool tus_check_type(const Request *request, Error *err) {
    if (!request_header_starts(request, "Content-Type", BODY_TYPE) ||
        !strchr("; ", request_header(request, "Content-Type")[strlen(BODY_TYPE)]))
        FAIL(err, ERR_MEDIA_TYPE, "send an upload's bytes with Content-Type: " BODY_TYPE);
    return true;
}

// A number past INT64_MAX reads as that, which every limit refuses.
bool tus_read_bytes(const Request *request, const char *header, int64_t *bytes, Error *err) {
    const char *text = request_header(request, header);
    if (!text)
        return true;
    if (!*text || text[strspn(text, "0123456789")])
        FAIL(err, ERR_MALFORMED, "%s must be a whole number of bytes, not \"%.40s\"", header, text);
    *bytes = strtoll(text, nullptr, 10);
    return true;
}

bool tus_read_length(const Request *request, int64_t *length, Error *err) {
    *length = LENGTH_DEFERRED;
    TRY(tus_read_bytes(request, "Upload-Length", length, err));
    const char *deferred = request_header(request, "Upload-Defer-Length");
    if (*length == LENGTH_DEFERRED ? !deferred || strcmp(deferred, "1") != 0 : deferred != nullptr)
        FAIL(err, ERR_MALFORMED,
             "send either Upload-Length with the file's size in bytes, or Upload-Defer-Length: 1");
    return true;
}

// Adds "key base64" or "key" to `pairs`, as printable text.
static bool read_pair(json_t *pairs, char *pair, Error *err) {
    char *rest;
    const char *key = strtok_r(pair, " ", &rest), *encoded = strtok_r(nullptr, " ", &rest);
    if (!key || strtok_r(nullptr, " ", &rest) || json_object_get(pairs, key))
        FAIL(err, ERR_MALFORMED,
             "Upload-Metadata must be pairs of a unique key and a base64 value, as in "
             "\"filename YS5yYXc=,note aGk=\"");
    gnutls_datum_t value = {};
    if (encoded &&
        gnutls_base64_decode2(
            &(gnutls_datum_t){(unsigned char *)encoded, (unsigned)strlen(encoded)}, &value) != 0)
        FAIL(err, ERR_MALFORMED, "in Upload-Metadata, the value of \"%.80s\" is not base64", key);
    AUTO(free) char *text =
        text_format(err, "%.*s", (int)value.size, value.data ? (char *)value.data : "");
    gnutls_free(value.data);
    TRY(text);
    if (json_object_set_new(pairs, key, json_string(text_printable(text))) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

// It is sent back as it came, so it must be fit for a header.
static bool check_metadata_text(const char *metadata, Error *err) {
    size_t length = 0;
    while (metadata[length] >= ' ' && metadata[length] <= '~')
        length++;
    if (metadata[length] || length > MAX_METADATA_BYTES)
        FAIL(err, ERR_MALFORMED, "Upload-Metadata must be printable ASCII of at most %d bytes",
             MAX_METADATA_BYTES);
    return true;
}

bool tus_read_name(const char *metadata, char **name, Error *err) {
    TRY(check_metadata_text(metadata, err));
    AUTO(free) char *copy = text_format(err, "%s", metadata);
    json_auto_t *pairs = json_made(json_object(), err);
    TRY(copy && pairs);
    for (char *rest, *pair = strtok_r(copy, ",", &rest); pair; pair = strtok_r(nullptr, ",", &rest))
        TRY(read_pair(pairs, pair, err));
    const char *base = file_base_name(json_text_at(pairs, "filename"));
    base = base ? base : file_base_name(json_text_at(pairs, "name"));
    *name = base ? text_format(err, "%s", base) : nullptr;
    return !base || *name;
}

static bool add_bytes(Request *request, const char *header, const json_t *bytes, Error *err) {
    return reply_header(request, err, header, "%" JSON_INTEGER_FORMAT, json_integer_value(bytes));
}

bool tus_describe(Request *request, const json_t *upload, Error *err) {
    const json_t *length = json_object_get(upload, "length");
    const char *metadata = json_text_at(upload, "metadata");
    // Longer than reply_header() takes, at most.
    if (metadata && !MHD_add_response_header(request->response, "Upload-Metadata", metadata))
        FAIL(err, ERR_INTERNAL, "cannot set the Upload-Metadata header");
    struct tm expiry = {};
    char date[40];
    strptime(json_text_at(upload, "expires_at"), "%Y-%m-%dT%T", &expiry);
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT", &expiry);
    return add_bytes(request, "Upload-Offset", json_object_get(upload, "offset"), err) &&
           (json_is_null(length) ? reply_header(request, err, "Upload-Defer-Length", "1")
                                 : add_bytes(request, "Upload-Length", length, err)) &&
           reply_header(request, err, "Upload-Expires", "%s", date);
}
