// Saves a simulated recording as a camera would.
#pragma once

#include "service/events/simulator/simulator.h"

// Writes the file at `path`, in the format that the extension of `name` picks: Prophesee EVT2 for
// .raw and DAT for .dat. Returns its format, width, height, events, on_events, t_first_us,
// t_last_us and bytes. `on_progress` may be null.
json_t *simulate_to_file(const char *path, const char *name, const SimulatorOptions *options,
                         void (*on_progress)(double fraction), Error *err);
