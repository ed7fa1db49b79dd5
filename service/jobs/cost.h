// Tells short jobs from long ones before they run, so that the short need not wait for the long.
#pragma once

#include "service/jobs/extent.h"

// `model` describes the job's model, or is null.
bool job_is_short(const JobSpec *spec, const Extent *extent, const json_t *model);
