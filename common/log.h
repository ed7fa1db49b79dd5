// The log: one JSON object a line on standard error, {"time", "level", "message", ...}.
#pragma once

#include <jansson.h>

typedef enum { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR } LogLevel;

// Safe on any thread. Takes over `fields`, an object or null:
//   log_entry(LOG_LEVEL_INFO, "request", json_pack("{so si}", "path", log_text(url), "status",
//   200));
void log_entry(LogLevel level, const char *message, json_t *fields);

// Overwrites what looks like a token or a ticket, as log_entry() does. False if there is none.
bool log_mask_secrets(char *text);

// A new JSON string from any bytes, through text_printable().
json_t *log_text(const char *text);
