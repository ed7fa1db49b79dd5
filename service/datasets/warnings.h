// Sums up the warnings of a dataset's recordings: one sentence for each kind, however many have it.
#pragma once

#include "common/json.h"

// Adds one recording's array of sentences to `kinds`, an object that starts empty.
bool warnings_add(json_t *kinds, const char *name, const json_t *warnings, Error *err);
json_t *warnings_summary(json_t *kinds, Error *err);
