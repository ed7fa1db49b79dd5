// The size of an encode job's output, from its clips' totals. Submission and the task both hold it
// to the limits.
#pragma once

#include "service/jobs/spec.h"

typedef struct {
    uint64_t grids, empty_clips; // the clips that give no grid
    double events;               // that its windows read; an estimate
    uint32_t width, height;
    size_t channels;
    Settings settings; // without the model
} Extent;

// Start from a zeroed one.
bool extent_add(Extent *extent, const JobSpec *spec, const Clip *clip, Error *err);
bool extent_add_all(Extent *extent, const JobSpec *spec, const ClipSet *clips, Error *err);
// Once every clip is added. `latent` is the model's latent width.
bool extent_settle(Extent *extent, const JobSpec *spec, size_t latent, Error *err);

// What it costs to read so many events into so many grids, in events.
double extent_work(uint64_t grids, uint64_t events);
// An estimate of that for a clip that is yet to be filtered, with the filters' own work.
double extent_clip_work(const JobSpec *spec, const Clip *clip);
