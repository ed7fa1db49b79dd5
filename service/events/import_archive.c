#include "service/events/import_archive.h"

#include <stdio.h>

#include "common/text.h"
#include "service/events/reader.h"
#include "service/events/side_files.h"

enum { QUOTED_BYTES = 200 };

typedef struct {
    EventWriter *writer;
    const ImportOptions *options;
    Unpacking *unpacking;
    char *name;        // of the recording, once it is found
    json_t *recording; // or null, because of `failure`
    Error failure;
    size_t unknown_files;
    char first_unknown[QUOTED_BYTES], last_ignored[2 * QUOTED_BYTES];
} Search;

static bool read_entry(Search *search, const Entry *entry, const Content *content, Error *err) {
    if (search->name)
        FAIL(err, ERR_AMBIGUOUS,
             "the archive holds several recordings, such as \"%.200s\" and \"%.200s\"; send it to "
             "/v1/datasets (with train or encode, give --split all), or set \"include\" to the "
             "name of one (within a dataset, unpack it)",
             search->name, entry->name);
    TRY(search->name = text_format(err, "%s", entry->name));
    ImportOptions options = *search->options;
    options.include = nullptr; // it names a file of this archive, not of one within
    search->recording = import_content(search->writer, content, &options, &search->failure);
    if (search->recording)
        return true;
    // A second recording would be the first thing to tell the user, so the search goes on.
    error_add_context(&search->failure, "\"%.200s\"", entry->name);
    *err = search->failure;
    return import_blames_file(err) && !unpacking_is_over(search->unpacking);
}

static bool visit(void *context, const Entry *entry, Error *err) {
    Search *search = context;
    const char *reason = side_file_reason(entry, search->options);
    if (reason || entry->kind == ENTRY_LINK) {
        snprintf(search->last_ignored, sizeof search->last_ignored, " (\"%.200s\" is %s)",
                 entry->name, reason ? reason : "a link");
        return true;
    }
    AUTO(content_close) Content *content =
        content_open(entry->source, entry->name, PROBE_BYTES, search->unpacking, err);
    if (!content)
        FAIL_CONTEXT(err, "\"%.200s\"", entry->name);
    if (side_file_looks_like_recording(content, search->options))
        return read_entry(search, entry, content, err);
    if (search->unknown_files++ == 0)
        snprintf(search->first_unknown, sizeof search->first_unknown, "%s", entry->name);
    return true;
}

json_t *import_archive(EventWriter *writer, const Content *content, const ImportOptions *options,
                       Error *err) {
    Search search = {writer, options, content->unpacking, .name = nullptr};
    bool walked = content_walk(content, visit, &search, err);
    AUTO(free) char *name = search.name;
    json_auto_t *recording = search.recording;
    TRY(walked);
    if (!name && search.unknown_files > 0)
        FAIL(err, ERR_UNREADABLE,
             "the archive holds no recording (\"%s\" is empty or in no known format)",
             search.first_unknown);
    if (!name)
        FAIL(err, ERR_NO_EVENTS, "the archive holds no recording%s", search.last_ignored);
    if (!recording)
        LEAVE_AFTER(*err = search.failure);
    if (search.unknown_files > 0)
        json_array_append_new(json_object_get(recording, "warnings"),
                              json_sprintf("ignored %zu of the archive's files as in no known "
                                           "format (first \"%s\")",
                                           search.unknown_files,
                                           text_printable(search.first_unknown)));
    return TAKE(recording);
}
