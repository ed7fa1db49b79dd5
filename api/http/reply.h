// Builds a request's answer. The server sends it once the handler returns.
#pragma once

#include "api/http/request.h"

// Takes over `response`, which is null if it could not be made, in place of any earlier answer.
bool reply_with(Request *request, unsigned status, struct MHD_Response *response, Error *err);
// Adds a header to the answer. Users' text must be encoded first.
[[gnu::format(printf, 4, 5)]]
bool reply_header(Request *request, Error *err, const char *name, const char *format, ...);

bool reply_empty(Request *request, Error *err);
// Takes over `json`. Null stands for a call that failed and has filled `err`.
bool reply_json(Request *request, unsigned status, json_t *json, Error *err);
// RFC 9457. Returns true, like the others, if the answer could be made.
bool reply_problem(Request *request, Error *problem);

// The JSON as reply_json() would send it, as a verbatim value (common/json.h).
json_t *reply_render(const json_t *json, Error *err);
