// What a file of arrays says about its events: the sensor's size, and the times' offset and unit.
#pragma once

#include "service/events/tables/array_table.h"

// Looks at the attributes and small arrays of the table's own place, then of each group above it.
// The nearest wins. The size goes to the sink, and the rest into the table.
bool array_facts_gather(ArrayTable *table, const Arrays *arrays, Sink *sink, Error *err);
