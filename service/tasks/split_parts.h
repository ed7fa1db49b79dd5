// The parts of a split encode task (split.h): which clips each takes, and how they are joined.
#pragma once

#include "service/tasks/task_parts.h"
#include "storage/files.h"

// What the parts report, together.
typedef struct {
    uint64_t grids, events, empty_clips;
    double seconds;
} Tally;

typedef struct {
    size_t first, end; // its clips
    // Once it is collected:
    uint64_t grids;
    char sha256[SHA256_HEX_SIZE];
} SplitPart;

typedef struct {
    SplitPart *parts;
    size_t count;
    // A hash of all that settles the parts' grids. A part gives it in its result, as "key" beside
    // "part", its number.
    char key[SHA256_HEX_SIZE];
} Split;

// Cuts the clips, before any filter, into runs of about equal work. Every process finds the same.
// `model_sha256` is null where no model is used.
Split *split_plan(const Task *task, const JobSpec *spec, const ClipSet *clips,
                  const char *model_sha256, Error *err);
void split_free(Split *split);
DEFINE_AUTO(Split, split_free)

// Reads every part's outcome, and sums them into `tally` and `task->denoised`. The seconds are the
// slowest part's.
bool split_collect(Split *split, Tally *tally, Task *task, Error *err);
// Then appends their grids, once each file has proved to be the one that its part wrote.
bool split_join(const Split *split, GridWriter *writer, Task *task, Error *err);
