// The local files that a command reads.
#pragma once

#include "api/cli/flags.h"

// The import options, as flags.
extern const FlagGroup import_flags, dataset_flags;

// A new JSON string of a path as it can be shown and stored.
json_t *path_as_text(const char *path);

bool input_is_folder(const char *path);
// Fails, naming the file, unless it can be read. "-" is standard input.
bool input_check(const char *path, Error *err);
// A path at which the input can be read more than once: its own, or for a pipe a copy in `folder`.
char *input_hold(const char *path, const char *folder, Error *err);
// The checkpoint that `name` stands for: a built-in model, copied into `folder`, or else a file.
char *input_hold_model(const char *name, const char *folder, Error *err);
bool is_builtin_model(const char *name);

// Runs the import task on the file at `held`, which writes into `folder`, prints its warnings and
// returns its description. `name` is what the user typed.
json_t *input_import(const char *held, const char *name, const json_t *options, const char *folder,
                     Error *err);
// The same for a folder or an archive of recordings.
json_t *input_import_dataset(const char *path, const json_t *options, const char *folder,
                             Error *err);
