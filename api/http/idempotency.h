// The Idempotency-Key header, which makes a create safe to retry.
#pragma once

#include "api/http/request.h"

typedef struct {
    json_t *(*create)(Request *request, Error *err);
    // What `create` made earlier, as it is now. Null for library_get() of the route's kind.
    json_t *(*get)(Request *request, const char *id, Error *err);
    // Whatever else tells this request from another, beside its route, options and body; or null.
    const char *particulars;
} Creation;

// Creates the object, unless an earlier request with the same key has. The key reaches the library
// in request->caller.
json_t *create_once(Request *request, Creation creation, Error *err);
// Adds the headers of the answer to a create: where the object is, and whether it was replayed.
bool reply_location(Request *request, const char *noun, const json_t *object, Error *err);
