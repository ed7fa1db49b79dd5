#include "common/log.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

json_t *log_text(const char *text) {
    AUTO(free) char *copy = strdup(text);
    return copy ? json_string(text_printable(copy)) : NULL;
}

void log_entry(LogLevel level, const char *message, json_t *fields) {
    static const char *const names[] = {"info", "warning", "error"};
    char now[TIMESTAMP_SIZE];
    json_auto_t *entry = json_pack("{ss ss so}", "time", clock_timestamp(now), "level",
                                   names[level], "message", log_text(message));
    json_object_update_new(entry, fields);
    AUTO(free) char *line = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(9));
    if (line)
        fprintf(stderr, "%s\n", line);
}
