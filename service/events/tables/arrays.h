// Files of named arrays: NumPy, HDF5 and MATLAB. A format lists its arrays and hands out their
// bytes. Which of them are events, and how they are read, is decided here for all.
#pragma once

#include "service/events/tables/numbers.h"

enum { MAX_ARRAYS = 1000000, MAX_ITEM_BYTES = 4096 };

// A number within each item of an array.
typedef struct {
    char name[48]; // empty unless the items are records
    size_t offset;
    NumberType type;
    TimeUnit unit; // where the type states one
} Member;

// Items in the order that they are stored: `outer` runs of `inner` each.
typedef struct {
    char *path; // such as "/events/x"
    uint64_t outer, inner;
    bool column_major; // its owner sees it as inner x outer
    size_t item_bytes;
    ARRAY(Member) members; // none if it holds no numbers, or has over two dimensions
    char *obstacle;        // a sentence that says why it must not be read, or null
    size_t position;       // in the order of listing
    union {                // how the format finds the items again
        void *handle;
        uint64_t start_byte;
    };
} Array;

// A few numbers, or a short text.
typedef struct {
    Value numbers[3];
    size_t count;
    char text[32];
} Fact;

typedef struct {
    // A cursor at item `first`. It is then asked for whole runs, or else stays within one run.
    void *(*open)(void *file, const Array *array, uint64_t first, Error *err);
    // The next `*count` items, valid until the next call. Lowers `*count` where the file ends.
    bool (*next)(void *cursor, const uint8_t **items, size_t *count, Error *err);
    void (*close)(void *cursor);
    // If the format has attributes: fills `fact` from that of the group or array at `path`.
    void (*attribute)(void *file, Fact *fact, const char *path, const char *name);
} ArrayAccess;

typedef struct {
    const ArrayAccess *access;
    void *file;
    ARRAY(Array) list;
} Arrays;

void auto_arrays(Arrays *arrays);
// Appends an empty array at parent/name, for the format to fill before it adds the next.
Array *arrays_add(Arrays *arrays, const char *parent, const char *name, Error *err);
// Sets the shape from sizes that go from the outermost to the innermost. False if it has no use.
bool array_set_shape(Array *array, const uint64_t *sizes, size_t rank);
// Passes over a member that is no number.
bool array_add_member(Array *array, const char *name, Member member, Error *err);

// Finds the sets of events, takes the only one or the one that `path` names, and reads it.
bool arrays_read(Arrays *arrays, const Reading *reading, Error *err);

static inline uint64_t array_items(const Array *array) {
    return array->outer * array->inner;
}

static inline const char *array_name(const Array *array) {
    return strrchr(array->path, '/') + 1;
}
