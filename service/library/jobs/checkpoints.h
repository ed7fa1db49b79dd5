#pragma once

#include "service/library/library.h"

// A train job's best model so far: its checkpoint while it is unfinished, and its model.h5 once it
// has succeeded. ERR_CONFLICT if it has neither.
bool library_open_checkpoint(const Caller *caller, Content *content, const char *id, Error *err);
