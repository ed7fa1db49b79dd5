// Cuts a clip into windows.
#pragma once

#include "storage/event_file.h"

typedef enum { TAIL_KEEP, TAIL_DROP } Tail;

// Exactly one of `events`, `duration_us` and `whole` is set. Unset integers are FIELD_UNSET.
typedef struct {
    int64_t events, duration_us;
    bool whole;
    int64_t origin_us;
    Tail tail;
} WindowSpec;
