// Hands a stream of bytes, a buffer at a time and in order, to a consumer that runs on a thread of
// its own. A short stream is consumed on the caller's thread, and so costs one buffer and no more.
#pragma once

#include "common/memory.h"

typedef struct Relay Relay;

typedef bool RelayConsume(void *context, const void *data, size_t size, Error *err);

Relay *relay_create(RelayConsume *consume, void *context, size_t buffer_bytes, Error *err);
// Until this is called, the caller's thread consumes everything.
void relay_allow_thread(Relay *relay);
// The buffer to fill. It is another one after each relay_send().
void *relay_buffer(const Relay *relay);
// Passes on the buffer's first `size` bytes. The consumer's failure may show only at a later call.
bool relay_send(Relay *relay, size_t size, Error *err);
// Waits until all that was sent is consumed.
bool relay_drain(Relay *relay, Error *err);
// Drops whatever is not consumed yet.
void relay_free(Relay *relay);
DEFINE_AUTO(Relay, relay_free)
