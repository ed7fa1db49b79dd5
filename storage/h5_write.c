#include <errno.h>

#include "common/memory.h"
#include "storage/h5.h"

bool h5_written(int64_t status, Error *err) {
    if (status >= 0)
        return true;
    // HDF5 passes on the failed system call's errno only by leaving it alone.
    if (errno == 0)
        errno = EIO;
    FAIL_ERRNO(err, "cannot write the HDF5 file");
}

bool h5_create(hid_t *file, const char *path, Error *err) {
    h5_enter();
    AUTO(h5) hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    AUTO(h5) hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_obj_track_times(creation, false);
    H5Pset_file_locking(access, false, true);
    return h5_written(*file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access), err);
}

bool h5_finish(hid_t *file, Error *err) {
    hid_t closing = *file;
    *file = H5I_INVALID_HID;
    return h5_written(H5Fclose(closing), err);
}

bool h5_create_dataset(hid_t *dataset, hid_t parent, const char *name, hid_t type,
                       const H5Shape *shape, hid_t properties, Error *err) {
    AUTO(h5) hid_t space = H5Screate_simple(shape->rank, shape->size, nullptr);
    AUTO(h5) hid_t links = H5Pcreate(H5P_LINK_CREATE);
    AUTO(h5) hid_t creation =
        properties == H5P_DEFAULT ? H5Pcreate(H5P_DATASET_CREATE) : H5Pcopy(properties);
    H5Pset_create_intermediate_group(links, true);
    H5Pset_obj_track_times(creation, false);
    *dataset = H5Dcreate2(parent, name, type, space, links, creation, H5P_DEFAULT);
    return h5_written(*dataset, err);
}

static bool write_dataset(hid_t parent, const char *name, hid_t type, const H5Shape *shape,
                          const void *values, Error *err) {
    AUTO(h5) hid_t dataset = H5I_INVALID_HID;
    TRY(h5_create_dataset(&dataset, parent, name, type, shape, H5P_DEFAULT, err));
    TRY(h5_written(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), err));
    hid_t closing = dataset; // a small dataset reaches the disk only as it is closed
    dataset = H5I_INVALID_HID;
    return h5_written(H5Dclose(closing), err);
}

static hid_t text_type() {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

bool h5_write_floats(hid_t parent, const char *name, const H5Shape *shape, const float *values,
                     Error *err) {
    return write_dataset(parent, name, H5T_NATIVE_FLOAT, shape, values, err);
}

bool h5_write_texts(hid_t parent, const char *name, const char *const *texts, size_t count,
                    Error *err) {
    AUTO(h5) hid_t type = text_type();
    return write_dataset(parent, name, type, &(H5Shape){1, {count}}, texts, err);
}

// A scalar if `count` is null.
static bool write_attribute(hid_t object, const char *name, hid_t type, const hsize_t *count,
                            const void *values, Error *err) {
    AUTO(h5) hid_t space = count ? H5Screate_simple(1, count, nullptr) : H5Screate(H5S_SCALAR);
    AUTO(h5) hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return h5_written(H5Awrite(attribute, type, values), err);
}

bool h5_write_integer_attribute(hid_t object, const char *name, int64_t value, Error *err) {
    return write_attribute(object, name, H5T_NATIVE_INT64, nullptr, &value, err);
}

bool h5_write_text_attribute(hid_t object, const char *name, const char *text, Error *err) {
    AUTO(h5) hid_t type = text_type();
    return write_attribute(object, name, type, nullptr, &text, err);
}

bool h5_write_texts_attribute(hid_t object, const char *name, const char *const *texts,
                              size_t count, Error *err) {
    AUTO(h5) hid_t type = text_type();
    return write_attribute(object, name, type, &(hsize_t){count}, texts, err);
}
