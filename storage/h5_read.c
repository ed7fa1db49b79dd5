#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "storage/h5.h"

enum { MAX_ATTRIBUTE_TEXTS = 256, MAX_ATTRIBUTE_BYTES = 1 << 25 };

static void set_up() {
    H5dont_atexit(); // its exit handler crashes on a file that could not be flushed
    H5PLset_loading_state(0);
}

void h5_enter() {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

bool h5_open(hid_t *file, const char *path, Error *err) {
    h5_enter();
    AUTO(h5) hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true); // our files never change, and NFS may lack locks
    *file = H5Fopen(path, H5F_ACC_RDONLY, access);
    if (*file < 0)
        FAIL(err, ERR_UNREADABLE, "the file is not HDF5, or is damaged or cut short");
    return true;
}

// NOLINTBEGIN(readability-non-const-parameter): HDF5 sets the signature
static herr_t refuse_link(const char *, const char *, const char *, const char *, unsigned *, hid_t,
                          void *met) {
    *(bool *)met = true;
    return -1;
}
// NOLINTEND(readability-non-const-parameter)

static hid_t local_access(bool *met_external_link) {
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(access, refuse_link, met_external_link);
    return access;
}

bool h5_exists(hid_t parent, const char *name) {
    bool external = false;
    AUTO(h5) hid_t access = local_access(&external);
    return H5Lexists(parent, name, access) > 0 || external;
}

H5Product h5_product(hid_t file) {
    if (H5Aexists(file, "format_version") <= 0)
        return H5_FOREIGN;
    if (h5_exists(file, "/grids"))
        return H5_GRIDS;
    return h5_exists(file, "/encoder") ? H5_MODEL : H5_FOREIGN;
}

bool h5_open_dataset(hid_t *dataset, hid_t parent, const char *name, Error *err) {
    bool external = false;
    AUTO(h5) hid_t access = local_access(&external);
    *dataset = H5Dopen2(parent, name, access);
    if (*dataset < 0 && !external)
        FAIL(err, ERR_UNREADABLE, "the file has no readable dataset %s", name);
    // The layout is checked before anything asks for the shape, which opens a virtual source.
    AUTO(h5) hid_t creation = H5Dget_create_plist(*dataset);
    if (external || H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0)
        FAIL(err, ERR_UNREADABLE, "%s is stored in another file; save a self-contained copy", name);
    return true;
}

bool h5_dataset_shape(H5Shape *shape, hid_t dataset, const char *name, Error *err) {
    AUTO(h5) hid_t space = H5Dget_space(dataset);
    *shape = (H5Shape){.rank = H5Sget_simple_extent_ndims(space)};
    if (shape->rank < 0 || shape->rank > H5S_MAX_RANK ||
        H5Sget_simple_extent_dims(space, shape->size, nullptr) < 0)
        FAIL(err, ERR_UNREADABLE, "the shape of %s is damaged", name);
    return true;
}

bool h5_shape(H5Shape *shape, hid_t parent, const char *name, Error *err) {
    AUTO(h5) hid_t dataset = H5I_INVALID_HID;
    return h5_open_dataset(&dataset, parent, name, err) &&
           h5_dataset_shape(shape, dataset, name, err);
}

enum { SHAPE_TEXT_SIZE = 96 };

static char *shape_text(char text[SHAPE_TEXT_SIZE], const H5Shape *shape) {
    *text = '\0';
    for (int i = 0; i < shape->rank; i++)
        snprintf(text + strlen(text), SHAPE_TEXT_SIZE - strlen(text), "%s%llu", i ? ", " : "",
                 (unsigned long long)shape->size[i]);
    return text;
}

bool h5_read_floats(float *values, hid_t parent, const char *name, const H5Shape *shape,
                    Error *err) {
    AUTO(h5) hid_t dataset = H5I_INVALID_HID;
    H5Shape found;
    TRY(h5_open_dataset(&dataset, parent, name, err) &&
        h5_dataset_shape(&found, dataset, name, err));
    if (found.rank != shape->rank ||
        memcmp(found.size, shape->size, (size_t)found.rank * sizeof *found.size) != 0)
        FAIL(err, ERR_UNREADABLE, "%s has shape [%s], not [%s]", name,
             shape_text((char[SHAPE_TEXT_SIZE]){}, &found),
             shape_text((char[SHAPE_TEXT_SIZE]){}, shape));
    if (H5Dread(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
        FAIL(err, ERR_UNREADABLE, "%s is damaged, or does not hold numbers", name);
    return true;
}

static hssize_t attribute_count(hid_t attribute) {
    AUTO(h5) hid_t space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space);
}

bool h5_read_integer_attribute(int64_t *value, hid_t object, const char *name, Error *err) {
    AUTO(h5) hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    if (attribute_count(attribute) != 1 || H5Aread(attribute, H5T_NATIVE_INT64, value) < 0)
        FAIL(err, ERR_UNREADABLE, "the file has no number in the attribute \"%s\"", name);
    return true;
}

char *h5_read_text_attribute(hid_t object, const char *name, const char *separator, Error *err) {
    AUTO(h5) hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    AUTO(h5) hid_t type = H5Aget_type(attribute);
    hssize_t count = attribute_count(attribute);
    bool pointers = H5Tis_variable_str(type) > 0;
    size_t size = H5Tget_size(type);
    if (H5Tget_class(type) != H5T_STRING || count < 1 || count > MAX_ATTRIBUTE_TEXTS ||
        size > MAX_ATTRIBUTE_BYTES / (size_t)count)
        FAIL(err, ERR_UNREADABLE, "the file has no text in the attribute \"%s\"", name);
    AUTO(free) void *stored = allocate((size_t)count, size, err);
    TRY(stored);
    if (H5Aread(attribute, type, stored) < 0)
        FAIL(err, ERR_UNREADABLE, "the attribute \"%s\" is damaged", name);
    char *joined = nullptr;
    size_t length;
    FILE *out = open_memstream(&joined, &length);
    for (size_t i = 0; i < (size_t)count; i++) {
        char *text = pointers ? ((char **)stored)[i] : (char *)stored + i * size;
        if (out && text)
            fprintf(out, "%s%.*s", i ? separator : "", pointers ? MAX_ATTRIBUTE_BYTES : (int)size,
                    text);
        if (pointers)
            H5free_memory(text);
    }
    if (!out || fclose(out) != 0)
        FAIL_ERRNO(err, "cannot read the attribute \"%s\"", name);
    return joined;
}
