// MATLAB's .mat. Version 7.3 goes to our HDF5 reader, because matio would follow its links to
// other files. Versions 5 to 7 go to matio, which unpacks a variable only as a whole.
#include <matio.h>

#include "common/text.h"
#include "service/events/formats.h"
#include "service/events/formats/hdf5_file.h"
#include "service/events/formats/mat_check.h"
#include "service/events/tables/arrays.h"

enum { VERSION_AT = 124, ORDER_AT = 126, VERSION_5 = 0x100 };
enum { MAX_LOADED_MIB = 1024 };

typedef struct {
    mat_t *mat;
    ARRAY(matvar_t *) variables;
    uint64_t loaded_bytes;
} Mat;

// matio tells of damage only in its log, and carries on with zeros.
static thread_local bool complained;

static void note_complaint(int level, char *) {
    complained |= level == MATIO_LOG_LEVEL_ERROR || level == MATIO_LOG_LEVEL_CRITICAL;
}

static void auto_mat(Mat *file) {
    for (size_t i = 0; i < file->variables.count; i++)
        Mat_VarFree(file->variables.items[i]);
    free(file->variables.items);
    if (file->mat)
        Mat_Close(file->mat);
}

typedef struct {
    const uint8_t *at;
    size_t item_bytes;
} Cursor;

static void *cursor_open(void *context, const Array *array, uint64_t first, Error *err) {
    Mat *file = context;
    matvar_t *variable = array->handle;
    uint64_t bytes = array_items(array) * array->item_bytes;
    if (!variable->data) {
        file->loaded_bytes += bytes;
        if (file->loaded_bytes > (uint64_t)MAX_LOADED_MIB << 20)
            FAIL(err, ERR_LIMIT,
                 "the events take over %d MiB, which is the limit for this version of MAT file; "
                 "save them with -v7.3",
                 MAX_LOADED_MIB);
        complained |= Mat_VarReadDataAll(file->mat, variable) != 0;
    }
    if (complained || !variable->data || variable->nbytes != bytes)
        FAIL(err, ERR_UNREADABLE, "the variable %.200s is damaged", array->path + 1);
    Cursor *cursor = NEW(Cursor, err);
    TRY(cursor);
    *cursor = (Cursor){(uint8_t *)variable->data + first * array->item_bytes, array->item_bytes};
    return cursor;
}

// NOLINTNEXTLINE(readability-non-const-parameter): ArrayAccess sets the signature
static bool cursor_next(void *context, const uint8_t **items, size_t *count, Error *) {
    Cursor *cursor = context;
    *items = cursor->at;
    cursor->at += *count * cursor->item_bytes;
    return true;
}

static NumberKind kind_of(const matvar_t *variable) {
    if (variable->isComplex)
        return NUMBER_NONE;
    switch (variable->class_type) {
    case MAT_C_DOUBLE:
    case MAT_C_SINGLE:
        return NUMBER_FLOAT;
    case MAT_C_INT8:
    case MAT_C_INT16:
    case MAT_C_INT32:
    case MAT_C_INT64:
        return NUMBER_SIGNED;
    case MAT_C_UINT8:
    case MAT_C_UINT16:
    case MAT_C_UINT32:
    case MAT_C_UINT64:
        return NUMBER_UNSIGNED;
    default:
        return NUMBER_NONE;
    }
}

static bool list_variable(Arrays *arrays, matvar_t *variable, const char *parent, const char *name,
                          int depth, Error *err);

// A struct is a group. Each element of an array of structs is one too, numbered as in MATLAB.
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAT_MAX_NESTING
static bool list_struct(Arrays *arrays, matvar_t *variable, const char *parent, const char *name,
                        int depth, Error *err) {
    size_t elements = variable->dims[0] * variable->dims[1];
    size_t fields = Mat_VarGetNumberOfFields(variable);
    char *const *names = Mat_VarGetStructFieldnames(variable);
    for (size_t element = 0; element < elements && fields && names; element++) {
        AUTO(free) char *path = elements == 1
                                    ? text_format(err, "%s/%s", parent, name)
                                    : text_format(err, "%s/%s(%zu)", parent, name, element + 1);
        TRY(path);
        for (size_t i = 0; i < fields; i++)
            TRY(list_variable(arrays, Mat_VarGetStructFieldByIndex(variable, i, element), path,
                              names[i], depth + 1, err));
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAT_MAX_NESTING
static bool list_variable(Arrays *arrays, matvar_t *variable, const char *parent, const char *name,
                          int depth, Error *err) {
    name = name ? name : "";
    bool is_matrix = variable && variable->rank == 2 && variable->dims;
    if (is_matrix && variable->class_type == MAT_C_STRUCT && variable->data &&
        depth < MAT_MAX_NESTING)
        return list_struct(arrays, variable, parent, name, depth, err);
    Array *array = arrays_add(arrays, parent, name, err);
    TRY(array);
    if (!is_matrix)
        return true;
    array->handle = variable;
    array->column_major = true;
    array->item_bytes = Mat_SizeOfClass(variable->class_type);
    Member member = {.type = number_type(kind_of(variable), array->item_bytes, false)};
    return !array_set_shape(array, (uint64_t[]){variable->dims[1], variable->dims[0]}, 2) ||
           array_add_member(array, "", member, err);
}

static bool read_version_5(const Reading *reading, bool big_endian, Error *err) {
    static const ArrayAccess access = {cursor_open, cursor_next, free, nullptr};
    const char *path = source_as_file(reading->source, err);
    TRY(path && mat_check(reading, big_endian, err));
    // The message is `char *` in Debian 12's matio, and `const char *` in 13's.
    Mat_LogInitFunc("", (void *)note_complaint);
    complained = false;
    AUTO(mat) Mat file = {.mat = Mat_Open(path, MAT_ACC_RDONLY)};
    AUTO(arrays) Arrays arrays = {.access = &access, .file = &file};
    while (file.mat && !complained) {
        TRY(RESERVE(file.variables, file.variables.count + 1, err));
        matvar_t *variable = Mat_VarReadNextInfo(file.mat);
        if (!variable)
            break;
        file.variables.items[file.variables.count++] = variable;
        TRY(complained || list_variable(&arrays, variable, "", variable->name, 0, err));
    }
    if (!file.mat || complained)
        FAIL(err, ERR_UNREADABLE, "the MAT file is damaged");
    return arrays_read(&arrays, reading, err);
}

static Match probe_mat(Bytes head, const char *) {
    if (head.size < MAT_HEADER_BYTES || !bytes_start_with(head, "MATLAB"))
        return MATCH_NO;
    const uint8_t *order = head.data + ORDER_AT;
    return !memcmp(order, "IM", 2) || !memcmp(order, "MI", 2) ? MATCH_SIGNATURE : MATCH_NO;
}

static bool read_mat(const Reading *reading, Error *err) {
    Bytes head;
    TRY(source_peek(reading->source, &head, MAT_HEADER_BYTES, err));
    if (probe_mat(head, "") == MATCH_NO)
        FAIL(err, ERR_UNREADABLE, "the file has no MATLAB header");
    // matio goes by this number too, whatever the header's text says.
    bool big_endian = head.data[ORDER_AT] == 'M';
    uint16_t version = LOAD(uint16_t, head.data + VERSION_AT);
    if ((big_endian ? __builtin_bswap16(version) : version) == VERSION_5)
        return read_version_5(reading, big_endian, err);
    return hdf5_read(reading, err);
}

const Format format_mat = {.name = "mat", .probe = probe_mat, .read = read_mat};
