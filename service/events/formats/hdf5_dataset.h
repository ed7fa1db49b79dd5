// An HDF5 dataset as an array: its numbers' types, and cursors that read it in slabs.
#pragma once

#include "service/events/tables/arrays.h"
#include "storage/h5.h"

// Fills in the array's shape and members.
bool hdf5_dataset_describe(Array *array, hid_t dataset, Error *err);

// As in ArrayAccess, where `file` points to the file's hid_t. Opening refuses a dataset that
// declares more than was written.
void *hdf5_dataset_open(void *file, const Array *array, uint64_t first, Error *err);
bool hdf5_dataset_next(void *cursor, const uint8_t **items, size_t *count, Error *err);
void hdf5_dataset_close(void *cursor);
