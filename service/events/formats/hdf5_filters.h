// The compression filters that event files use beyond HDF5's own. They only decode.
#pragma once

#include "storage/h5.h"

void hdf5_filters_register();
// Refuses a dataset with a filter that we lack, and names it. `creation` is its property list.
bool hdf5_filters_check(hid_t creation, Error *err);
// Before each read, on the same thread. HDF5 does not tell a filter how large a chunk is, and
// then trusts that it got a whole one.
void hdf5_filters_expect(hid_t creation, size_t chunk_bytes);
