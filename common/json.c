#include "common/json.h"

#include <string.h>

#include "common/memory.h"

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

json_t *json_sorted_keys(json_t *object) {
    AUTO(free) const char **keys = calloc(json_object_size(object) + 1, sizeof *keys);
    TRY(keys);
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        keys[count++] = json_object_iter_key(at);
    qsort(keys, count, sizeof *keys, by_text);
    json_auto_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        TRY(json_array_append_new(sorted, json_string(keys[i])) == 0);
    return TAKE(sorted);
}
