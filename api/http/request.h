// One request and its answer, as handlers see them.
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "api/http/job_cache.h"

typedef struct Body Body;
typedef struct Metrics Metrics;

enum { MAX_LOG_ID_BYTES = 64 };
// These mean nothing special in a header, a URL or a log.
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

typedef struct {
    struct MHD_Connection *connection;
    Caller caller; // has a user once access has been checked
    JobCache *jobs;
    Metrics *metrics;
    const atomic_bool *stopping;       // the server's
    char log_id[MAX_LOG_ID_BYTES + 1]; // the request id
    const char *method;
    const char *path; // still percent-encoded, without the query
    Kind kind;        // the route's
    char *id;         // the decoded {id} of the path, or null
    const char *item; // where the path's {n} starts, or null
    json_t *options;  // the query's parameters, and an upload's form fields
    Body *body;
    bool replayed; // an earlier request with its Idempotency-Key did the work

    unsigned status;
    struct MHD_Response *response;
} Request;

// The first header of that name, or null.
const char *request_header(const Request *request, const char *name);
bool request_header_starts(const Request *request, const char *name, const char *prefix);
// The Content-Length, or 0 if the body is chunked or absent.
uint64_t request_declared_bytes(const Request *request);
bool request_is_chunked(const Request *request);
// Takes the client's X-Request-Id if that is short and plain, or else makes one up.
void request_choose_log_id(Request *request);
int request_socket(const Request *request);
// Whether the client has gone, or the server is stopping.
bool request_is_abandoned(const Request *request);

// The first `length` bytes of a part of a URL, percent-decoded. Released with free().
char *url_decode(const char *text, size_t length, Error *err);

// Adds one of `fields` to the options. A name that is there already is refused.
bool request_set_option(Request *request, const Field *fields, const char *name, const char *text,
                        Error *err);
// Adds every query parameter but this one, which is for the access check.
#define TICKET_PARAMETER "ticket"
bool request_read_query(Request *request, const Field *fields, Error *err);
