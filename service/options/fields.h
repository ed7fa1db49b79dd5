// An option is declared once, as a Field. Parsing from JSON, query strings and command-line flags,
// defaults, bounds, error messages and --help all follow from the declaration.
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

typedef enum {
    FIELD_BOOL,     // bool
    FIELD_INTEGER,  // int64_t in [min, max]
    FIELD_NUMBER,   // double in [min, max]
    FIELD_TEXT,     // const char *, not empty, at most `max` bytes if that is set
    FIELD_CHOICE,   // int or enum: the index into `choices`
    FIELD_INTEGERS, // const json_t *: 1 to `max_items` integers, each in [min, max]
    FIELD_TEXTS,    // const json_t *: 1 to `max_items` texts
    FIELD_OBJECT,   // a nested struct, described by `members`
} FieldType;

// What an integer field holds when it was not given and has no default. Others hold zero or null.
#define FIELD_UNSET INT64_MIN
// Bounds for times, so that the difference of any two fits an int64_t.
static constexpr double MAX_TIME_US = 0x1p61;

typedef struct Field {
    const char *name; // snake_case; null ends a table
    FieldType type;
    size_t offset;        // of the value in the struct that the table fills
    const char *fallback; // the default as one would type it after the flag, or null
    const char *help;     // one line, for --help
    double min, max;
    size_t max_items;
    const char *const *choices; // ends with null
    const struct Field *members;
    // The object may also be true, for its defaults, or false. Its struct starts with a bool: on.
    bool switchable;
} Field;

// The start of a row: {FIELD(Options, width, FIELD_INTEGER), .min = 1, .max = 8192, .help = "..."}
#define FIELD(Struct, member, kind)                                                                \
    .name = #member, .type = (kind), .offset = offsetof(Struct, member)

const Field *fields_find(const Field *fields, const char *name);

// Checks the object `given` (null for none) and fills `target`. Returns a new object with the
// defaults added, in the table's order, which owns what `target` points to. An unknown field, a
// null, or a value of the wrong type or out of bounds is ERR_INVALID and is named.
json_t *fields_parse(void *target, const Field *fields, const json_t *given, Error *err);

// Sets object[name] from the text of a flag or a query parameter. Lists are comma-separated, and a
// nested field is named "window.events". Bounds are left to fields_parse().
bool fields_set_text(json_t *object, const Field *fields, const char *name, const char *text,
                     Error *err);

// A resolved object as JSON text, released with free().
char *fields_dump(const json_t *resolved, Error *err);
