#pragma once

#include <stdio.h>
#include <time.h>

// Seconds on a clock that never steps back.
static inline double clock_seconds() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

enum { TIMESTAMP_SIZE = 32 };

// The time of day `seconds` from now in RFC 3339, such as "2027-01-02T14:14:08.125Z". Returns
// `text`.
static inline char *clock_timestamp_in(char text[TIMESTAMP_SIZE], time_t seconds) {
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += seconds;
    size_t used = strftime(text, TIMESTAMP_SIZE, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(text + used, TIMESTAMP_SIZE - used, ".%03dZ", (int)(now.tv_nsec / 1000000));
    return text;
}

static inline char *clock_timestamp(char text[TIMESTAMP_SIZE]) {
    return clock_timestamp_in(text, 0);
}
