// Tickets stand in for a token in a URL, for clients that cannot send a header. One lets its holder
// read one path and those below it, for a short time, for as long as its token is valid.
#pragma once

#include "api/http/request.h"

// Sets the request's user.
bool ticket_check(Request *request, const char *ticket, Error *err);
