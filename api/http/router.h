// Finds a request's route.
#pragma once

#include "api/http/body.h"

// GET brings HEAD with it.
enum {
    GET = 1 << 0,
    POST = 1 << 1,
    PUT = 1 << 2,
    DELETE = 1 << 3,
    PATCH = 1 << 4,
    OPTIONS = 1 << 5
};

typedef struct {
    unsigned methods;
    const char *path; // "{id}", and then "{n}", stand for a segment each; null ends the table
    bool (*handle)(Request *request, Error *err);
    Kind kind;
    const BodyReader *body;           // Null for ignored_body
    const Field *(*query)(Kind kind); // the parameters that it takes; null for none
    bool (*finish_reply)(Request *request, Error *err); // for every answer, errors too; or null
} Route;

// Each area has its table. openapi.yaml describes every row.
extern const Route object_routes[], create_routes[], upload_routes[], checkpoint_routes[],
    ticket_routes[], preview_routes[], stream_routes[], page_routes[];

// Sets the request's `id` and `kind`. On ERR_METHOD, router_add_allow() completes the answer.
const Route *router_find(Request *request, Error *err);
bool router_add_allow(Request *request, Error *err);

// The first route of that path, for any method; or null.
const Route *router_find_path(const char *path);
const char *router_method_name(const char *method);
