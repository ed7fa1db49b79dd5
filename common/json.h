// Short forms for jansson.
#pragma once

#include <jansson.h>

#include "common/error.h"

// Passes on a value that jansson has just built, and reports it if that failed.
static inline json_t *json_made(json_t *value, Error *err) {
    if (!value)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return value;
}

// A value that stands for JSON text which is passed on unparsed, because it is long. It is a string
// that starts with a NUL, as no parsed string can. Returns its text, or null for any other value.
static inline const char *json_verbatim_text(const json_t *value) {
    return json_string_length(value) > 0 && !*json_string_value(value)
               ? json_string_value(value) + 1
               : nullptr;
}

// object[key], or null if that is not a string.
static inline const char *json_text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

// A new array of the object's keys, in the order of their bytes.
json_t *json_sorted_keys(json_t *object);
