// HDF5 files of events, which MATLAB's from version 7.3 are too.
#pragma once

#include "service/events/reader.h"

bool hdf5_read(const Reading *reading, Error *err);
