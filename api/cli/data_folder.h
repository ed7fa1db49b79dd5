// The flag that the commands for a server's admin share.
#pragma once

#include "api/cli/flags.h"

// It must be the first of a command's groups.
extern const FlagGroup data_folder_flags;

const char *data_folder_path(const Arguments *arguments);
