// Calls squeue for all who follow Slurm jobs: soon after something has happened, then half as often
// each time, and never while nobody follows.
#pragma once

#include <jansson.h>

#include "common/memory.h"

typedef struct Poller Poller;

// It ends once `stop_fd` is readable, which poller_free() waits for.
Poller *poller_start(double longest_pause_s, int stop_fd, Error *err);
void poller_free(Poller *poller);

void poller_join(Poller *poller);
void poller_leave(Poller *poller);
// Says that a job's state is about to change. It has no effect while squeue fails.
void poller_hurry(Poller *poller);

typedef struct {
    json_t *jobs;   // of the last slurm_list() that worked, or null
    double asked_s; // when that call began, on clock_seconds()
    Error trouble;  // its detail is empty unless the latest call failed
} Listing;

// The jobs whose names hold `job_id`. They are a copy, as jansson's counts do not order threads.
Listing poller_listing(Poller *poller, const char *job_id);
void auto_listing_free(Listing *listing);
