// Bounds the threads and the memory that previews take in this process. One user gets half of each.
#pragma once

#include <stdint.h>

#include "common/memory.h"

enum { MAX_USER_PREVIEW_BYTES = 512 << 20, PREVIEW_WAIT_SECONDS = 3 };

typedef struct Lease Lease;

// Waits for a turn to work. ERR_TOO_MANY if none comes within PREVIEW_WAIT_SECONDS.
Lease *lease_take(const char *user, Error *err);
// Sets the memory that the work will take, and waits for it likewise. ERR_LIMIT if no wait would
// do.
bool lease_reserve(Lease *lease, uint64_t bytes, Error *err);
// Ends the turn, and keeps only the memory of an answer that has yet to be sent.
void lease_keep(Lease *lease, uint64_t bytes);
void lease_release(Lease *lease);
DEFINE_AUTO(Lease, lease_release)
