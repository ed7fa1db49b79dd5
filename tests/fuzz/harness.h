// What libFuzzer and the plain driver both run.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The most that a peek gives, unless it is asked for more; 0 for all that is at hand.
extern size_t harness_peek_bytes;

// `name` is the target: a format, "detect" to name none, or "ecf". It must outlive the runs.
void harness_start(const char *name);
// Whether the input was read. A clean refusal is false; any other outcome aborts.
bool harness_run(const uint8_t *data, size_t size);
// Why the last input was refused.
const char *harness_refusal();
