// Saves a training run's epochs on a thread of its own, so that the run never waits for the disk,
// and only as often as it can without slowing the run.
#pragma once

#include "service/tasks/resume.h"

typedef struct Saver Saver;

// What it points to must outlive the saver.
typedef struct {
    const char *folder;
    const Checkpoint *run; // its history is read in saver_offer()
    const Sequences *training;
    bool aligned;
    Mark saved; // by an earlier try, or zero
} SaverSetup;

Saver *saver_create(const SaverSetup *setup, Error *err);
// Waits for a save that is under way.
void saver_free(Saver *saver);
DEFINE_AUTO(Saver, saver_free)

// Copies the state and begins to save it, if a save is due. A save that fails costs the run
// nothing: it is logged, and a later epoch is tried.
void saver_offer(Saver *saver, const TrainState *state, Mark mark);
// The last epoch whose save has ended, well or not.
Mark saver_saved(Saver *saver);
