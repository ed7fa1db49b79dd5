// The Prefer header (RFC 7240).
#pragma once

#include "api/http/request.h"

enum { MAX_WAIT_SECONDS = 3600, NO_WAIT = -1 };

// The N of `Prefer: wait=N`, at most MAX_WAIT_SECONDS. NO_WAIT if it is absent or not a whole
// number: a preference that is not understood is ignored, never an error.
int prefer_wait_seconds(const Request *request);
