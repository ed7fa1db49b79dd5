// Who may make a request.
#pragma once

#include "api/http/listener.h"
#include "api/http/request.h"

// Every path under /v1 needs a token, whether or not it has a route.
bool access_check_token(const Request *request, Error *err);

// For a server without tokens. A browser would let any web page send it requests, and read the
// answers once the page's own name resolves to 127.0.0.1; Origin and Host give such a page away.
bool access_check_local(const Request *request, const Listener *listener, Error *err);
