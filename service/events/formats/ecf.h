// Prophesee's Event Compression Format, which packs each chunk of events in its HDF5 files.
#pragma once

#include <stddef.h>
#include <stdint.h>

// An event as the file's dataset lays it out.
typedef struct {
    uint16_t x, y;
    int16_t p;
    int64_t t_us;
} EcfEvent;

// Decodes one chunk of `size` bytes into `events` [capacity]. False if the chunk is damaged, or
// holds more events than that.
bool ecf_decode(EcfEvent *events, size_t *count, size_t capacity, const uint8_t *chunk,
                size_t size);
