// What a reverse proxy says about a request. Any client can send the same headers, so they count
// only with --trust-proxy, and decide nothing about access.
#pragma once

#include <netinet/in.h>

#include "api/http/request.h"

// The address of the peer or, if that is a trusted proxy, the last one in X-Forwarded-For.
void proxy_client_address(char address[INET6_ADDRSTRLEN], const Request *request, bool trusted);

// Puts X-Forwarded-Prefix before the path in the answer's Location.
bool proxy_prefix_location(Request *request, Error *err);
