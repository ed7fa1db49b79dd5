#include "api/cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "api/cli/console.h"
#include "common/embedded.h"
#include "common/json.h"
#include "common/text.h"
#include "service/events/import.h"
#include "storage/files.h"

const FlagGroup import_flags = {.title = "Reading recordings (only where a file is ambiguous)",
                                .fields = import_fields};

const FlagGroup dataset_flags = {.title = "Reading recordings and datasets",
                                 .fields = dataset_fields};

json_t *path_as_text(const char *path) {
    AUTO(free) char *copy = strdup(path);
    return copy ? json_string(text_printable(copy)) : nullptr;
}

static bool is_stdin(const char *path) {
    return strcmp(path, "-") == 0;
}

bool input_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool input_check(const char *path, Error *err) {
    struct stat info;
    if (is_stdin(path))
        return true;
    if (stat(path, &info) != 0 || access(path, R_OK) != 0)
        FAIL_ERRNO(err, "cannot read %s", path);
    if (S_ISDIR(info.st_mode))
        FAIL(err, ERR_UNREADABLE,
             "%s is a folder; name the files in it, or to train or encode give it alone", path);
    if (!S_ISREG(info.st_mode) && !S_ISFIFO(info.st_mode))
        FAIL(err, ERR_UNREADABLE, "%s is neither a file nor a pipe", path);
    return true;
}

static bool copy_stream(const char *copy, const char *path, Error *err) {
    AUTO(close) int from = is_stdin(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        FAIL_ERRNO(err, "cannot read %s", path);
    AUTO(close) int to = open(copy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (to < 0)
        FAIL_ERRNO(err, "cannot keep a copy of %s", path);
    char block[1 << 16];
    for (ssize_t n; (n = TEMP_FAILURE_RETRY(read(from, block, sizeof block)));) {
        if (n < 0)
            FAIL_ERRNO(err, "cannot read %s", path);
        TRY(file_write(to, block, (size_t)n, "the copy of a pipe", err));
    }
    return true;
}

char *input_hold(const char *path, const char *folder, Error *err) {
    static unsigned copies;
    struct stat info;
    TRY(input_check(path, err));
    if (!is_stdin(path) && stat(path, &info) == 0 && S_ISREG(info.st_mode))
        return text_format(err, "%s", path);
    AUTO(free) char *copy = text_format(err, "%s/pipe-%u", folder, copies++);
    TRY(copy && copy_stream(copy, path, err));
    return TAKE(copy);
}

static const Embedded *find_builtin_model(const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "models/%s.h5", name);
    return embedded_find(path);
}

bool is_builtin_model(const char *name) {
    return find_builtin_model(name) != nullptr;
}

char *input_hold_model(const char *name, const char *folder, Error *err) {
    const Embedded *builtin = find_builtin_model(name);
    if (!builtin)
        return input_hold(name, folder, err);
    AUTO(free) char *copy = text_format(err, "%s/%s", folder, name);
    TRY(copy && file_save(copy, builtin->data, builtin->size, "the built-in model", err));
    return TAKE(copy);
}

static json_t *run_import(const char *task, const char *held, const char *name,
                          const json_t *options, const char *folder, Error *err) {
    json_auto_t *request =
        json_pack("{s:s, s:O, s:{s:o, s:o}}", "task", task, "spec", options, "inputs", "file",
                  json_string_nocheck(held), "name", path_as_text(name));
    json_auto_t *outcome = task_run(request, folder, console_start_bar("reading"), err);
    if (!outcome) {
        flags_reword(&dataset_flags, err);
        FAIL_CONTEXT(err, "%.300s", name);
    }
    json_t *description = json_object_get(outcome, "result"), *warning;
    size_t i;
    json_array_foreach(json_object_get(description, "warnings"), i, warning) {
        Error note;
        error_set(&note, ERR_INVALID, "%s", json_string_value(warning));
        flags_reword(&dataset_flags, &note);
        console_say("warning: %.300s: %s", name, note.detail);
    }
    return json_incref(description);
}

json_t *input_import(const char *held, const char *name, const json_t *options, const char *folder,
                     Error *err) {
    return run_import("import", held, name, options, folder, err);
}

json_t *input_import_dataset(const char *path, const json_t *options, const char *folder,
                             Error *err) {
    AUTO(free) char *held =
        input_is_folder(path) ? text_format(err, "%s", path) : input_hold(path, folder, err);
    TRY(held);
    json_t *description = run_import("import_dataset", held, path, options, folder, err), *entry;
    size_t i;
    json_array_foreach(json_object_get(description, "skipped"), i, entry) {
        console_say("skipped %s: %s", json_text_at(entry, "name"), json_text_at(entry, "reason"));
    }
    return description;
}
