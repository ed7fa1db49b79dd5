#pragma once

#include <stdint.h>

// The machine's memory, or the limit of this process's control group if that is less.
int64_t machine_memory_bytes();
