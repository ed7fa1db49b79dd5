// The second lane of jobs: workers that each hand a job to Slurm, and follow it there.
#pragma once

#include "service/library/library.h"

typedef struct Cluster Cluster;

// Before queue_recover(). With the local executor, it still sees through what is on the cluster.
// Its workers begin at the first cluster_wake().
Cluster *cluster_start(Library *library, Error *err);
// As those of a pool. Stopping leaves the Slurm jobs running, and freeing needs a stopped library.
void cluster_wake(Cluster *cluster);
void cluster_cancel(Cluster *cluster, const char *job_id);
void cluster_stop(Cluster *cluster);
void cluster_free(Cluster *cluster);

// The size, in seconds of one core, from which a job goes to the cluster. INT64_MAX if none does.
int64_t cluster_threshold(const Library *library);
