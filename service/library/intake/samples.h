#pragma once

#include "service/library/library.h"

// A new recording of a simulated scene, for a user who has no file at hand. `request` is
// {"seed"?}.
json_t *library_add_sample(const Caller *caller, const json_t *request, Error *err);
