// A subcommand is one file that defines a Command, and one row in main.c.
#pragma once

#include "api/cli/flags.h"

// FILES_OWN_WORDS: any number of arguments, which the command checks.
typedef enum { FILES_NONE, FILES_ONE, FILES_MANY, FILES_OWN_WORDS } FileCount;

typedef struct {
    const char *name;
    const char *usage;   // what follows the name, before the optional flags
    const char *summary; // one line; null keeps the command out of the list
    const char *about;   // the paragraph of its --help
    FileCount files;
    const FlagGroup *groups[MAX_FLAG_GROUPS];
    // ERR_INVALID is a mistake on the command line, and has an exit code of its own.
    bool (*run)(const Arguments *arguments, Error *err);
} Command;

extern const Command serve_command, train_command, encode_command, convert_command, inspect_command,
    preview_command, simulate_command, token_command, backup_command, check_command, task_command;
