#pragma once

#include "common/error.h"

// The cores that this process may run on.
int threads_available();

// Calls work(context, err) on up to `count` threads, the caller's among them, and waits for all.
// Fewer run if the system has no more to give, so the threads must share out the work themselves.
// Fails with the first error that any of them reports.
bool threads_run(int count, bool (*work)(void *context, Error *err), void *context, Error *err);
