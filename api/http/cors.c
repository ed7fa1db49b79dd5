#include "api/http/cors.h"

#include <ctype.h>
#include <string.h>

#include "api/http/listener.h"
#include "api/http/reply.h"
#include "common/json.h"
#include "common/text.h"

#define ANY_ORIGIN "*"
#define TUS_HEADERS                                                                                \
    "Tus-Resumable, Upload-Length, Upload-Offset, Upload-Metadata, Upload-Defer-Length"

static const char ALLOWED_METHODS[] = "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS";
static const char ALLOWED_HEADERS[] =
    "Authorization, Content-Type, Content-Disposition, Prefer, Idempotency-Key, Range, If-Match, "
    "If-None-Match, If-Range, If-Modified-Since, If-Unmodified-Since, Cache-Control, "
    "Last-Event-ID, X-Request-Id, X-Requested-With, X-HTTP-Method-Override, " TUS_HEADERS
    ", Upload-Checksum, Upload-Concat";
static const char EXPOSED_HEADERS[] =
    "Location, ETag, Content-Length, Content-Range, Content-Disposition, Accept-Ranges, Allow, "
    "Preference-Applied, Retry-After, Idempotent-Replayed, X-Request-Id, "
    "Preview-Range, Preview-Events, Preview-Events-Drawn, "
    "WWW-Authenticate, " TUS_HEADERS
    ", Upload-Expires, Tus-Version, Tus-Extension, Tus-Max-Size, Tus-Checksum-Algorithm";
enum { PREFLIGHT_LIFETIME_SECONDS = 3600 };

// Rewrites `text` on the way. Null if it is no origin.
static char *canonical_origin(char *text, Error *err) {
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    bool secure = strncmp(text, "https://", strlen("https://")) == 0;
    const char *scheme = secure ? "https://" : "http://";
    TRY(strncmp(text, scheme, strlen(scheme)) == 0);
    char *authority = text + strlen(scheme), *path = strchrnul(authority, '/');
    TRY(!path[strspn(path, "/")]);
    *path = '\0';
    char host[NI_MAXHOST];
    const char *digits = split_authority(host, authority);
    TRY(digits && !host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-._:")]);
    unsigned long usual = secure ? 443 : 80, port = *digits ? strtoul(digits, nullptr, 10) : usual;
    TRY(port > 0 && port <= UINT16_MAX);
    int host_bytes = (int)strlen(host) + (*authority == '[' ? 2 : 0);
    return port == usual ? text_format(err, "%s%.*s", scheme, host_bytes, authority)
                         : text_format(err, "%s%.*s:%lu", scheme, host_bytes, authority, port);
}

static bool add_origin(json_t *origins, const char *given, Error *err) {
    AUTO(free) char *copy = text_format(err, "%s", given);
    TRY(copy);
    AUTO(free) char *origin = strcmp(given, ANY_ORIGIN) ? canonical_origin(copy, err) : TAKE(copy);
    if (!origin)
        FAIL(err, ERR_INVALID,
             "--cors-origins takes origins such as https://lab.example.org or "
             "http://localhost:3000 (in ASCII, with no path and no wildcard), or * alone, "
             "not \"%.200s\"",
             given);
    return json_made(json_object_set_new(origins, origin, json_true()) ? nullptr : origins, err);
}

json_t *cors_parse_origins(const ServerOptions *options, Error *err) {
    json_auto_t *origins = json_made(json_object(), err);
    AUTO(free) char *list = text_format(err, "%s", options->cors_origins ?: "");
    TRY(origins && list);
    for (char *rest = list, *item; (item = strsep(&rest, ", \t\n"));)
        TRY(!*item || add_origin(origins, item, err));
    if (options->no_auth && json_object_get(origins, ANY_ORIGIN))
        FAIL(err, ERR_INVALID,
             "--cors-origins * with --no-auth would give every web page all the data; name the "
             "origins");
    return TAKE(origins);
}

// The value for Access-Control-Allow-Origin, which is never the client's own text, or null.
static const char *allowed_origin(const json_t *origins, const Request *request) {
    const char *origin = json_object_size(origins) ? request_header(request, "Origin") : nullptr;
    TRY(origin);
    if (json_object_get(origins, ANY_ORIGIN))
        return ANY_ORIGIN;
    return json_object_iter_key(json_object_iter_at((json_t *)origins, origin));
}

bool cors_is_listed(const json_t *origins, const Request *request) {
    return allowed_origin(origins, request);
}

bool cors_is_preflight(const Request *request) {
    return strcmp(request->method, "OPTIONS") == 0 && request_header(request, "Origin") &&
           request_header(request, "Access-Control-Request-Method");
}

bool cors_answer_preflight(const json_t *origins, Request *request, Error *err) {
    if (!cors_is_listed(origins, request))
        FAIL(err, ERR_FORBIDDEN, "the Origin \"%.80s\" is not among the server's --cors-origins",
             request_header(request, "Origin"));
    return reply_empty(request, err) &&
           reply_header(request, err, "Access-Control-Allow-Methods", "%s", ALLOWED_METHODS) &&
           reply_header(request, err, "Access-Control-Allow-Headers", "%s", ALLOWED_HEADERS) &&
           reply_header(request, err, "Access-Control-Max-Age", "%d", PREFLIGHT_LIFETIME_SECONDS);
}

bool cors_add_headers(const json_t *origins, Request *request, Error *err) {
    // Also without an Origin, or a cache would hand that answer to a page.
    TRY(json_object_size(origins) == 0 || reply_header(request, err, "Vary", "Origin"));
    const char *origin = allowed_origin(origins, request);
    return !origin ||
           (reply_header(request, err, "Access-Control-Allow-Origin", "%s", origin) &&
            reply_header(request, err, "Access-Control-Expose-Headers", "%s", EXPOSED_HEADERS));
}
