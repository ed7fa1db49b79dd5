// Verifies a data folder, while it is served or not, and changes nothing.
#pragma once

#include "storage/store.h"

typedef struct {
    // Gets each fault as a printable line, with the way out. One thread calls it at a time.
    void (*report)(const char *line);
    void (*progress)(double fraction); // likewise
    int threads;
    uint64_t files, bytes, faults; // the results
} Check;

// Finding faults is no failure.
bool check_store(Check *check, const Store *store, Error *err);
