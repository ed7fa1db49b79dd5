// Finds the sets of events among a file's arrays: records, a table, or a group with one array for
// each field.
#pragma once

#include "service/events/tables/array_table.h"

// Lays out the only set, or the one that the `path` option names. With several and no option, it
// is ERR_AMBIGUOUS and lists them. Sorts the arrays.
bool array_sets_choose(ArrayTable *table, Arrays *arrays, const Reading *reading, Error *err);
