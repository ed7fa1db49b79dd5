// Takes each request through libmicrohttpd's calls: one for the headers, one for each piece of the
// body, and one at the end.
#pragma once

#include "api/http/listener.h"
#include "api/http/metrics.h"

// What all requests share.
typedef struct {
    Library *library;
    ServerOptions options;
    Listener listener;
    json_t *origins; // see cors.h
    JobCache *jobs;
    Connections *connections;
    Metrics *metrics;
    atomic_bool stopping;
} Site;

// The library's callbacks. `context` is the Site, and each connection's own context is its Peer.
enum MHD_Result exchange_continue(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **state);
void exchange_end(void *context, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode ending);
