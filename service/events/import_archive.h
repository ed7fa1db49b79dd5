// An archive that holds one recording is read as that recording.
#pragma once

#include "service/archives/content.h"
#include "service/events/import.h"

// What import_recording() does, for content that is open. It may leave a clip unfinished.
json_t *import_content(EventWriter *writer, const Content *content, const ImportOptions *options,
                       Error *err);
// The same, for content that is an archive and no format's own container.
json_t *import_archive(EventWriter *writer, const Content *content, const ImportOptions *options,
                       Error *err);

// Whether an error is about one file, rather than about the options or this machine.
static inline bool import_blames_file(const Error *err) {
    return err->code == ERR_UNREADABLE || err->code == ERR_AMBIGUOUS ||
           err->code == ERR_NO_EVENTS || err->code == ERR_LIMIT;
}
