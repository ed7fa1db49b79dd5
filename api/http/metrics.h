// GET /metrics, in Prometheus's text format. No label holds a client's text or a user's name.
#pragma once

#include "api/http/connections.h"
#include "api/http/router.h"

// Borrows `connections`.
Metrics *metrics_create(Connections *connections, Error *err);
void metrics_free(Metrics *metrics);

// `route` and `method` are static texts. `status` is 0 if the request never got an answer.
void metrics_count_request(Metrics *metrics, const char *route, const char *method, unsigned status,
                           double duration_seconds);

extern const Route metrics_routes[];
