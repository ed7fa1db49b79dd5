// Tells the recordings in an archive or a folder from what lies beside them.
#pragma once

#include "service/archives/content.h"
#include "service/events/import.h"

// Why the entry is not to be read, as far as its name and kind tell, or null.
const char *side_file_reason(const Entry *entry, const ImportOptions *options);
// Whether the content or its name claims to be a recording, so that it is damaged if it is none.
bool side_file_looks_like_recording(const Content *content, const ImportOptions *options);
