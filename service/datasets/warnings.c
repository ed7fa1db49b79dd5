#include "service/datasets/warnings.h"

#include <ctype.h>
#include <string.h>

enum { MAX_KINDS = 20, KEY_BYTES = 48 };

// Sentences are of one kind if they begin alike, but for numbers and plurals.
static void kind_of(char key[KEY_BYTES], const char *sentence) {
    size_t length = 0;
    for (const char *c = sentence; *c && !strchr("(\"", *c) && length < KEY_BYTES - 1; c++)
        if (isalpha((unsigned char)*c) && *c != 's')
            key[length++] = *c;
    key[length] = '\0';
}

bool warnings_add(json_t *kinds, const char *name, const json_t *warnings, Error *err) {
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        json_t *sentence = json_array_get(warnings, i);
        char key[KEY_BYTES];
        kind_of(key, json_string_value(sentence));
        if (!json_object_get(kinds, key) && json_object_size(kinds) >= MAX_KINDS)
            key[0] = '\0'; // all further kinds count as one
        json_t *kind = json_object_get(kinds, key);
        json_int_t count = json_integer_value(json_object_get(kind, "count")) + 1;
        // The example is the first by name, so that the archive's order does not matter.
        if (kind && strcmp(name, json_text_at(kind, "name")) >= 0)
            json_integer_set(json_object_get(kind, "count"), count);
        else if (json_object_set_new(kinds, key,
                                     json_pack("{sI ss sO}", "count", count, "name", name,
                                               "sentence", sentence)) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
    }
    return true;
}

json_t *warnings_summary(json_t *kinds, Error *err) {
    json_auto_t *keys = json_made(json_sorted_keys(kinds), err);
    TRY(keys);
    json_t *summary = json_array();
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *kind = json_object_get(kinds, json_string_value(json_array_get(keys, i)));
        json_int_t clips = json_integer_value(json_object_get(kind, "count"));
        json_array_append_new(
            summary, json_sprintf("%" JSON_INTEGER_FORMAT " %s \"%s\": %s", clips,
                                  clips == 1 ? "recording," : "recordings, such as",
                                  json_text_at(kind, "name"), json_text_at(kind, "sentence")));
    }
    return json_made(summary, err);
}
