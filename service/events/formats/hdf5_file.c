#include "service/events/formats/hdf5_file.h"

#include "common/text.h"
#include "service/events/formats.h"
#include "service/events/formats/hdf5_dataset.h"
#include "service/events/formats/hdf5_filters.h"

enum { FIRST_USER_BLOCK_BYTES = 512 };

typedef struct {
    Arrays *arrays;
    Error *err;
    bool failed; // by us, not by HDF5
} Listing;

static bool list_link(Arrays *arrays, hid_t root, const char *name, H5L_type_t link, Error *err) {
    if (strncmp(name, "#refs#", strlen("#refs#")) == 0) // the contents of MATLAB's cells
        return true;
    if (link == H5L_TYPE_HARD) {
        AUTO(h5) hid_t object = H5Oopen(root, name, H5P_DEFAULT);
        if (object >= 0 && H5Iget_type(object) != H5I_DATASET)
            return true;
    }
    Array *array = arrays_add(arrays, "", name, err);
    TRY(array);
    AUTO(h5) hid_t dataset = H5I_INVALID_HID;
    Error obstacle;
    if (!h5_open_dataset(&dataset, root, array->path, &obstacle))
        return (array->obstacle = text_format(err, "%s", obstacle.detail));
    TRY(hdf5_dataset_describe(array, dataset, err));
    array->column_major = H5Aexists(dataset, "MATLAB_class") > 0;
    if (H5Aexists(dataset, "MATLAB_empty") > 0) // it holds its sizes, not values
        array->outer = array->inner = 0;
    return true;
}

// HDF5 calls this for each link, and itself follows only the hard ones.
static herr_t visit_link(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    Listing *listing = context;
    listing->failed = !list_link(listing->arrays, root, name, link->type, listing->err);
    return listing->failed ? -1 : 0;
}

static void read_numbers(Fact *fact, hid_t attribute) {
    AUTO(h5) hid_t space = H5Aget_space(attribute);
    AUTO(h5) hid_t type = H5Aget_type(attribute);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    bool real = H5Tget_class(type) == H5T_FLOAT;
    uint64_t stored[COUNT_OF(fact->numbers)];
    if (count < 1 || count > (hssize_t)COUNT_OF(stored) ||
        H5Aread(attribute, real ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64, stored) < 0)
        return;
    NumberType native = number_type(real ? NUMBER_FLOAT : NUMBER_SIGNED, sizeof *stored, false);
    if (numbers_load(fact->numbers, (uint8_t *)stored, sizeof *stored, (size_t)count, native))
        fact->count = (size_t)count;
}

// The path is an array's that was opened before, or a group's above it, so it stays in the file.
static void read_attribute(void *file, Fact *fact, const char *path, const char *name) {
    AUTO(h5) hid_t object = H5Oopen(*(hid_t *)file, path, H5P_DEFAULT);
    if (H5Aexists(object, name) <= 0)
        return;
    Error not_text;
    AUTO(free) char *text = h5_read_text_attribute(object, name, ",", &not_text);
    if (text) {
        snprintf(fact->text, sizeof fact->text, "%s", text);
        return;
    }
    AUTO(h5) hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    read_numbers(fact, attribute);
}

// Prophesee's format fixes the unit, and does not repeat it in the file.
static void state_prophesee_unit(Arrays *arrays) {
    for (Array *array = arrays->list.items; array < arrays->list.items + arrays->list.count;
         array++)
        for (size_t i = 0; i < array->members.count && !strcmp(array->path, "/CD/events"); i++)
            if (!strcmp(array->members.items[i].name, "t") &&
                array->members.items[i].type.kind == NUMBER_SIGNED)
                array->members.items[i].unit = TIME_UNIT_US;
}

bool hdf5_read(const Reading *reading, Error *err) {
    static const ArrayAccess access = {hdf5_dataset_open, hdf5_dataset_next, hdf5_dataset_close,
                                       read_attribute};
    const char *path = source_as_file(reading->source, err);
    AUTO(h5) hid_t file = H5I_INVALID_HID;
    TRY(path && h5_open(&file, path, err));
    H5Product product = h5_product(file);
    if (product != H5_FOREIGN)
        FAIL(err, ERR_UNREADABLE, "the file is not a recording, but %s",
             product == H5_MODEL ? "a model; import it with POST /v1/models"
                                 : "the grids that an encode job made from one");
    hdf5_filters_register();
    AUTO(arrays) Arrays arrays = {.access = &access, .file = &file};
    Listing listing = {&arrays, err, false};
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit_link, &listing) < 0) {
        TRY(!listing.failed);
        FAIL(err, ERR_UNREADABLE, "the file's list of datasets is damaged");
    }
    if (arrays.list.count)
        state_prophesee_unit(&arrays);
    return arrays_read(&arrays, reading, err);
}

// The signature is at the start, or after a block of the user's whose size is a power of two.
static Match probe_hdf5(Bytes head, const char *) {
    for (size_t at = 0; at < head.size; at = MAX(2 * at, FIRST_USER_BLOCK_BYTES))
        if (bytes_start_with((Bytes){head.data + at, head.size - at}, "\x89HDF\r\n\x1a\n"))
            return MATCH_SIGNATURE;
    return MATCH_NO;
}

const Format format_hdf5 = {.name = "hdf5", .probe = probe_hdf5, .read = hdf5_read};
