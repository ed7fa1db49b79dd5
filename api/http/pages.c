// What the binary holds for browsers: the dashboard, the API reference and the API's description.
#include <fnmatch.h>
#include <stdio.h>

#include "api/http/reply.h"
#include "api/http/router.h"
#include "common/embedded.h"

#define FOLDER "api/dashboard/"

// With Trusted Types required and no policy to make any, no script can turn text into markup.
static const char POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const struct {
    const char *pattern, *type;
} media_types[] = {
    {"*.html", "text/html; charset=utf-8"}, {"*.js", "text/javascript; charset=utf-8"},
    {"*.css", "text/css; charset=utf-8"},   {"*.svg", "image/svg+xml"},
    {"*.json", "application/json"},         {"*.yaml", "application/yaml"},
};

static bool reply_embedded(Request *request, const char *path, Error *err) {
    const Embedded *file = embedded_find(path);
    size_t i = 0;
    while (i < COUNT_OF(media_types) && fnmatch(media_types[i].pattern, path, 0) != 0)
        i++;
    if (!file || i == COUNT_OF(media_types))
        FAIL(err, ERR_NOT_FOUND, "the dashboard has no such file");
    struct MHD_Response *response =
        MHD_create_response_from_buffer(file->size, (void *)file->data, MHD_RESPMEM_PERSISTENT);
    // Never from a cache unasked, where modules of two releases could meet.
    return reply_with(request, MHD_HTTP_OK, response, err) &&
           reply_header(request, err, "Content-Type", "%s", media_types[i].type) &&
           reply_header(request, err, "Cache-Control", "no-cache") &&
           reply_header(request, err, "Content-Security-Policy", "%s", POLICY) &&
           reply_header(request, err, "Referrer-Policy", "no-referrer");
}

static bool get_dashboard(Request *request, Error *err) {
    return reply_embedded(request, FOLDER "index.html", err);
}

static bool get_reference(Request *request, Error *err) {
    return reply_embedded(request, FOLDER "docs.html", err);
}

static bool get_part(Request *request, Error *err) {
    char path[128];
    snprintf(path, sizeof path, FOLDER "%s", request->id);
    return reply_embedded(request, path, err);
}

static bool get_description(Request *request, Error *err) {
    return reply_embedded(request, request->path + 1, err);
}

// clang-format off
const Route page_routes[] = {
    {GET, "/",               .handle = get_dashboard},
    {GET, "/docs",           .handle = get_reference},
    {GET, "/dashboard/{id}", .handle = get_part},
    {GET, "/openapi.yaml",   .handle = get_description},
    {GET, "/openapi.json",   .handle = get_description},
    {},
};
// clang-format on
