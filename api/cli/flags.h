// Command-line flags, which follow from Field tables: `batch_size` is --batch-size, and
// `window.events` is --window-events.
#pragma once

#include <stdio.h>

#include "common/memory.h"
#include "service/options/fields.h"

// One table of flags, under one heading of --help. The lists of field names end with null.
typedef struct {
    const char *title;
    const Field *fields;
    const char *const *hidden; // set by the command itself
    const char *const *paths;  // take any bytes, as file names do
    // Fields that share a name with those of another group, and the word put before their flags.
    const char *const *prefixed;
    const char *prefix;
    bool environment; // its flags may also come from EVENT_LSTM_* variables
} FlagGroup;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, nullptr})

enum { MAX_FLAG_GROUPS = 3 };

typedef struct {
    json_t *values[MAX_FLAG_GROUPS]; // what was given, as an object of each group's fields
    ARRAY(const char *) files;       // the arguments that are not flags
    json_t *variables;               // the flags that the environment set, each with its variable
    bool help;
} Arguments;

// `words` ends with null, and `groups` with null or after MAX_FLAG_GROUPS. A mistake is
// ERR_INVALID.
Arguments *arguments_parse(char *const *words, const FlagGroup *const *groups, Error *err);
void arguments_free(Arguments *arguments);
DEFINE_AUTO(Arguments, arguments_free)

// Adds to a message that names a flag which variable its value came from, if any.
void arguments_name_variable(const Arguments *arguments, Error *err);

// Rewrites a message that names the group's fields so that it names their flags.
void flags_reword(const FlagGroup *group, Error *err);

void flags_print_help(FILE *out, const FlagGroup *group);
