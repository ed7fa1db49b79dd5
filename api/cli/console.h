// What a command shows: results on standard output, and all else on standard error.
#pragma once

#include "service/tasks/task.h"

// One line on standard error, after the program's name. Users' bytes in it stay text.
[[gnu::format(printf, 1, 2)]]
void console_say(const char *format, ...);

bool console_print_json(const json_t *value, Error *err);
// Fails if anything written to standard output was lost.
bool console_flush(Error *err);

// Starts a progress bar, which is drawn only if standard error is a terminal.
Progress console_start_bar(const char *label);
void console_show_fraction(double fraction);
void console_clear_bar();
