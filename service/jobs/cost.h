// The size of a job before it runs, so that the short need not wait for the long, nor go to a
// cluster.
#pragma once

#include "service/jobs/extent.h"

enum { SHORT_JOB_SECONDS = 10 };

// About how long one core would take. `model` describes the job's model, or is null.
int64_t job_core_seconds(const JobSpec *spec, const Extent *extent, const json_t *model);
