// Lets web pages of the listed origins call the server. Credentials are never allowed: a page
// sends its token itself, and the server knows no cookies.
#pragma once

#include "api/http/request.h"
#include "api/http/server_options.h"

// The options' origins as browsers spell them, as the keys of a new object.
json_t *cors_parse_origins(const ServerOptions *options, Error *err);

// Whether the request comes from a page of one of the origins.
bool cors_is_listed(const json_t *origins, const Request *request);

// A browser asks leave with such a request, which never has a token.
bool cors_is_preflight(const Request *request);
// It is the same for every path, so that a page gets to read a 404 or a 405.
bool cors_answer_preflight(const json_t *origins, Request *request, Error *err);

// Completes any answer.
bool cors_add_headers(const json_t *origins, Request *request, Error *err);
