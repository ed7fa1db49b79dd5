// The checkpoint in a train job's folder: a model.h5 of the best weights so far, with the trainer's
// state under /training/state. After the HDF5 data comes a seal, a hash of that data and of the
// spec, so that nothing damaged or foreign is ever parsed.
#pragma once

#include "service/lstm/trainer.h"
#include "service/tasks/checkpoint.h"

// Where a run stood at the end of an epoch.
typedef struct {
    int64_t epoch;
    double seconds, fraction;
} Mark;

// Replaces the folder's checkpoint, durably, and whole or not at all.
bool resume_write(const char *folder, const Checkpoint *checkpoint, const TrainState *state,
                  Mark mark, Error *err);
// Returns the state saved for the spec of `run`, and gives `run` the history up to it. If there is
// none to go on from, it returns null and leaves no checkpoint in the folder.
TrainState *resume_read(Mark *mark, Checkpoint *run, const char *folder);
