// The part of HDF5 that we use, with errors as Error. Files opened here cannot reach other files.
#pragma once

#include <hdf5.h>
#include <stdint.h>

#include "common/error.h"

// Any HDF5 identifier: `AUTO(h5) hid_t file = H5I_INVALID_HID;`
static inline void auto_h5(const hid_t *id) {
    if (*id >= 0)
        H5Idec_ref(*id);
}

// Turns off HDF5's own printing, which it sets by thread. Opening and creating a file do it.
void h5_enter();

// Reading. A file that is damaged, or lacks what is asked for, is ERR_UNREADABLE.

bool h5_open(hid_t *file, const char *path, Error *err);
bool h5_exists(hid_t parent, const char *name);
// Tells the files that we write from all others.
typedef enum { H5_FOREIGN, H5_MODEL, H5_GRIDS } H5Product;
H5Product h5_product(hid_t file);
// Refuses external links, external storage and virtual datasets.
bool h5_open_dataset(hid_t *dataset, hid_t parent, const char *name, Error *err);

typedef struct {
    int rank;
    hsize_t size[H5S_MAX_RANK];
} H5Shape;

bool h5_shape(H5Shape *shape, hid_t parent, const char *name, Error *err);
bool h5_dataset_shape(H5Shape *shape, hid_t dataset, const char *name, Error *err);
// The dataset must have exactly that shape.
bool h5_read_floats(float *values, hid_t parent, const char *name, const H5Shape *shape,
                    Error *err);
bool h5_read_integer_attribute(int64_t *value, hid_t object, const char *name, Error *err);
// A string, or an array of them, as one new string with `separator` between them.
char *h5_read_text_attribute(hid_t object, const char *name, const char *separator, Error *err);

// Writing. The same calls give the same bytes: no times are stored.

bool h5_create(hid_t *file, const char *path, Error *err);
// Closes the file, whose objects must be closed, and reports what could not be written.
bool h5_finish(hid_t *file, Error *err);
// Passes if `status` is not negative; else describes why the write failed.
bool h5_written(int64_t status, Error *err);
// Makes the groups on the way too. `properties` is a creation property list, or H5P_DEFAULT.
bool h5_create_dataset(hid_t *dataset, hid_t parent, const char *name, hid_t type,
                       const H5Shape *shape, hid_t properties, Error *err);
bool h5_write_floats(hid_t parent, const char *name, const H5Shape *shape, const float *values,
                     Error *err);
bool h5_write_texts(hid_t parent, const char *name, const char *const *texts, size_t count,
                    Error *err);
bool h5_write_integer_attribute(hid_t object, const char *name, int64_t value, Error *err);
bool h5_write_text_attribute(hid_t object, const char *name, const char *text, Error *err);
bool h5_write_texts_attribute(hid_t object, const char *name, const char *const *texts,
                              size_t count, Error *err);
