#include "common/log.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

json_t *log_text(const char *text) {
    AUTO(free) char *copy = strdup(text);
    return copy ? json_string(text_printable(copy)) : nullptr;
}

// A token is "elt_" and hex digits. A ticket ends with a dot and the hex digits of its signature,
// more than any id has.
bool log_mask_secrets(char *text) {
    enum { MIN_TOKEN_DIGITS = 8, MIN_SIGNATURE_DIGITS = 33 };
    bool found = false;
    for (char *at = text; (at = strpbrk(at, "_."));) {
        bool is_token = at - text >= 3 && strncasecmp(at - 3, "elt_", 4) == 0;
        size_t digits = strspn(++at, "0123456789abcdefABCDEF");
        if (digits < (is_token ? MIN_TOKEN_DIGITS : MIN_SIGNATURE_DIGITS))
            continue;
        // The last digit may be the "e" of a second token, by which that one is found.
        memset(at, '*', digits - (strncasecmp(at + digits, "lt_", 3) == 0));
        found = true;
    }
    return found;
}

void log_entry(LogLevel level, const char *message, json_t *fields) {
    static const char *const names[] = {"info", "warning", "error"};
    char now[TIMESTAMP_SIZE];
    json_auto_t *entry = json_pack("{ss ss so}", "time", clock_timestamp(now), "level",
                                   names[level], "message", log_text(message));
    json_object_update_new(entry, fields);
    AUTO(free) char *line = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(9));
    if (!line)
        return;
    log_mask_secrets(line);
    fprintf(stderr, "%s\n", line);
}
