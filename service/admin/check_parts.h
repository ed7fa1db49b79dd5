// What the files of the check share.
#pragma once

#include "service/admin/check.h"

[[gnu::format(printf, 2, 3)]]
void check_report(Check *check, const char *format, ...);
void check_report_stray(Check *check, const char *folder, const char *name);

// The database by itself. `readable` is false if nothing more can be learned from it.
bool check_catalogue(Check *check, Connection *snapshot, bool *readable, Error *err);

bool check_uploads(Check *check, const Store *store, Error *err);

// Reads every event, and holds the file to its own index and to the recording's or the dataset's
// `document`. A failure is the fault.
bool check_event_file(const char *path, const json_t *document, Error *err);
