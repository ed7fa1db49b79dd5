// The last answers to reading a job. Dashboards and scripts poll far more often than jobs change.
#pragma once

#include "service/library/library.h"

typedef struct JobCache JobCache;

JobCache *job_cache_create(Error *err);
void job_cache_free(JobCache *cache);
DEFINE_AUTO(JobCache, job_cache_free)

// The job as it is now, as verbatim JSON text (common/json.h).
json_t *job_cache_get(JobCache *cache, const Caller *caller, const char *id, Error *err);
