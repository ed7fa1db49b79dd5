// Who may make a request.
#pragma once

#include "api/http/listener.h"
#include "api/http/request.h"

// Each check sets the request's user.

// Every path under /v1, whether or not it has a route, and /metrics need a token or a ticket.
bool access_check_token(Request *request, Error *err);

// For a server without tokens. A browser would let any web page send it requests, and read the
// answers once the page's own name resolves to 127.0.0.1; Origin and Host give such a page away.
bool access_check_local(Request *request, const Listener *listener, bool origin_listed, Error *err);
