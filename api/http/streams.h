// Server-sent events of jobs.
#pragma once

#include "api/http/request.h"

// Whether the request's answer is a stream, and so has no end to wait for.
bool reply_is_stream(const Request *request);
