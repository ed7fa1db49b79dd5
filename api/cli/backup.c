#include <inttypes.h>

#include "api/cli/command.h"
#include "api/cli/console.h"
#include "api/cli/data_folder.h"
#include "service/admin/account.h"
#include "service/admin/backup.h"
#include "service/admin/backup_folder.h"

static bool run(const Arguments *arguments, Error *err) {
    const char *data = data_folder_path(arguments), *destination = arguments->files.items[0];
    if (!*destination)
        FAIL(err, ERR_INVALID, "DEST is empty; name a folder");
    if (!backup_check_outside(destination, data, err))
        FAIL_CONTEXT(err, "backup %s", destination);
    TRY(account_adopt(data, destination, err));
    AUTO(store_close) Store *store = store_open_for(data, STORE_READ, err);
    TRY(store);
    Backup backup = {.progress = console_show_fraction};
    console_start_bar("copying");
    TRY(backup_store(&backup, store, destination, err));
    if (backup.lost_files > 0)
        FAIL(err, ERR_CONFLICT,
             "the data folder has lost %" PRIu64 " of its files, which `event-lstm check` names; "
             "the backup holds all the rest",
             backup.lost_files);
    json_auto_t *result =
        json_pack("{sI sI sI}", "files", (json_int_t)backup.files, "copied_files",
                  (json_int_t)backup.copied_files, "copied_bytes", (json_int_t)backup.copied_bytes);
    return console_print_json(result, err);
}

const Command backup_command = {
    .name = "backup",
    .usage = "DEST",
    .summary = "copy a data folder, while it is served or not",
    .about =
        "Makes DEST a copy of the data folder as it is at one moment. DEST is new, empty, or an "
        "earlier\nbackup of the same folder, and then only new files are copied. To restore, run\n"
        "`event-lstm serve --data DEST`.",
    .files = FILES_ONE,
    .groups = {&data_folder_flags},
    .run = run,
};
