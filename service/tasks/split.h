// An encode task over many clips can run as parts, each on a run of consecutive clips. With
// "parts": N in FOLDER/request.json, N > 1:
//
//   event-lstm task FOLDER --part I    encodes run I, from 0, as a task whose folder is its own
//   event-lstm task FOLDER             joins the parts, and gives the unsplit task's outcome
//
// Between them, the request may change in all but "spec", "inputs" and "parts". The join leaves the
// parts where they are. It fails with a failed part's own error, and with ERR_CRASHED if a part is
// missing, damaged, or from another request or release.
#pragma once

#include <jansson.h>

#include "common/error.h"

// Into how many parts, at most `max_parts`, a task's request splits; 1 if it does not.
bool split_count_parts(size_t *parts, const json_t *request, size_t max_parts, Error *err);
// The path of a part's folder within the task's, released with free().
char *split_part_folder(const char *folder, size_t part, Error *err);
