#include "api/http/prefer.h"

#include <ctype.h>
#include <string.h>

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t");
}

// Past the next comma that is not inside a quoted string, or null if there is none.
static const char *next_preference(const char *at) {
    for (bool quoted = false; *at; at++) {
        if (*at == ',' && !quoted)
            return at + 1;
        if (*at == '"')
            quoted = !quoted;
        else if (*at == '\\' && quoted && at[1])
            at++;
    }
    return nullptr;
}

static int parse_seconds(const char *at) {
    bool quoted = *at == '"';
    if (!isdigit((unsigned char)at[quoted]))
        return NO_WAIT;
    char *end;
    unsigned long seconds = strtoul(at + quoted, &end, 10);
    if ((quoted && *end++ != '"') || strcspn(skip_blanks(end), ",;") > 0)
        return NO_WAIT;
    return (int)MIN(seconds, (unsigned long)MAX_WAIT_SECONDS);
}

// Stops at the first `wait`, which is the only one that counts.
static enum MHD_Result find_wait(void *seconds, enum MHD_ValueKind, const char *header,
                                 const char *value) {
    if (strcasecmp(header, "Prefer") != 0)
        return MHD_YES;
    for (const char *at = value; at; at = next_preference(at)) {
        at = skip_blanks(at);
        if (strncasecmp(at, "wait", strlen("wait")) != 0)
            continue;
        const char *equals = skip_blanks(at + strlen("wait"));
        if (*equals == '=') {
            *(int *)seconds = parse_seconds(skip_blanks(equals + 1));
            return MHD_NO;
        }
    }
    return MHD_YES;
}

int prefer_wait_seconds(const Request *request) {
    int seconds = NO_WAIT;
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, find_wait, &seconds);
    return seconds;
}
