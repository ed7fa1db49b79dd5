// What the library knows of the files that are on their way in. All zero at first.
#pragma once

#include <stdint.h>
#include <sys/queue.h>

typedef struct {
    // Guarded by the library's mutex.
    LIST_HEAD(, Claim) claims;       // on quotas, by the uploads in progress
    LIST_HEAD(, Hold) holds;         // on the resumable uploads that are in use
    LIST_HEAD(, Importer) importers; // waiting or running, newest first
    uint64_t last_ticket;

    bool swept; // the janitor's own
} Intake;
