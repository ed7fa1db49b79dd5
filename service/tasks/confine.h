// Limits that a task's process puts on itself before it reads a user's file.
#pragma once

#include <jansson.h>

#include "common/error.h"

// `limits` has any of "memory_bytes", "cpu_seconds" and "output_bytes", the last for each file.
// Past them, allocations fail, and the process dies of SIGXCPU or SIGXFSZ. It leaves no core file.
bool confine_process(const json_t *limits, Error *err);
// "output_bytes" alone. Null sets no limit.
bool confine_files(const json_t *bytes, Error *err);
