// A command's scratch folder, and the output file that it becomes. The folder is removed however
// the command ends, by SIGINT, SIGTERM or SIGHUP too. A process has one, made before any thread.
#pragma once

#include "common/memory.h"

typedef struct {
    char *folder;
    char *output; // with links followed; null if the command writes no file
} Workspace;

// Beside `output`, so that publishing is a rename, or in the temporary folder if that is null.
// Fails if the output could not be written.
Workspace *workspace_create(const char *output, Error *err);
void workspace_free(Workspace *workspace);
DEFINE_AUTO(Workspace, workspace_free)

// Fails if publishing would replace the file at `input`, which is "-" for standard input.
bool workspace_protect(const Workspace *workspace, const char *input, Error *err);
// Whether the file is of the output's type, and if so whether this program wrote it.
typedef bool Recognise(bool *ours, const char *path);
// `-o *`, with the output's own name forgotten, makes the first recording the output. So this fails
// unless what publishing would replace is ours, or is broken and has the output's `extension`.
bool workspace_protect_recordings(const Workspace *workspace, Recognise *recognise,
                                  const char *extension, Error *err);
// Syncs the folder's file `name`, and renames it to the output.
bool workspace_publish(const Workspace *workspace, const char *name, Error *err);
