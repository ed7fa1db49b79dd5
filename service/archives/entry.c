#include "service/archives/entry.h"

#include <stdio.h>
#include <uninorm.h>

#include "common/text.h"

enum { MAX_NAME_BYTES = 4096 };

// In place.
static void resolve_dots(char *path) {
    char *end = path;
    for (char *rest = path, *part; (part = strsep(&rest, "/\\"));) {
        size_t length = strlen(part);
        if (strcmp(part, "..") == 0) {
            char *slash = memrchr(path, '/', (size_t)(end - path));
            end = slash ? slash : path;
        } else if (length > 0 && strcmp(part, ".") != 0) {
            if (end > path)
                *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
        }
    }
    *end = '\0';
}

char *entry_clean_name(const char *path, Error *err) {
    if (strlen(path) > MAX_NAME_BYTES)
        FAIL(err, ERR_LIMIT, "the name \"%.80s...\" is longer than the limit of %d bytes", path,
             MAX_NAME_BYTES);
    char printable[MAX_NAME_BYTES + 1], escaped[3 * MAX_NAME_BYTES + 1], *end = escaped;
    snprintf(printable, sizeof printable, "%s", path);
    text_printable(printable);
    for (size_t i = 0; path[i]; i++)
        if (printable[i] == path[i])
            *end++ = path[i];
        else
            end += sprintf(end, "%%%02X", (uint8_t)path[i]);
    *end = '\0';
    resolve_dots(escaped);
    size_t size;
    uint8_t *name =
        u8_normalize(UNINORM_NFC, (uint8_t *)escaped, strlen(escaped) + 1, nullptr, &size);
    if (!name)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return (char *)name;
}

const char *entry_base_name(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}
