// Takes the noise out of a set of clips. The result never depends on the number of threads.
#pragma once

#include "service/events/clips.h"
#include "service/events/denoise_filter.h"

typedef struct {
    const DenoiseSpec *spec;
    const char *folder; // for a temporary file of two bits an event
    int threads;
    void (*on_progress)(void *context, double fraction); // from one thread at a time
    void *context;
} Denoising;

// From then on, the set's clips hold only the events that were kept.
bool denoise_clips(ClipSet *set, DenoiseCounts *counts, const Denoising *denoising, Error *err);
