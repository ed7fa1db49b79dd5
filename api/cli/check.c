#include <inttypes.h>

#include "api/cli/command.h"
#include "api/cli/console.h"
#include "api/cli/data_folder.h"
#include "common/threads.h"
#include "service/admin/account.h"
#include "service/admin/check.h"

static void print_fault(const char *line) {
    console_clear_bar();
    puts(line);
}

static bool run(const Arguments *arguments, Error *err) {
    const char *data = data_folder_path(arguments);
    TRY(account_adopt(data, nullptr, err));
    AUTO(store_close) Store *store = store_open_for(data, STORE_READ, err);
    TRY(store);
    Check check = {
        .report = print_fault, .progress = console_show_fraction, .threads = threads_available()};
    console_start_bar("checking");
    TRY(check_store(&check, store, err) && console_flush(err));
    if (check.faults > 0)
        FAIL(err, ERR_CONFLICT, "data folder %s has %" PRIu64 " fault%s", data, check.faults,
             check.faults == 1 ? "" : "s");
    console_clear_bar();
    printf("clean: %" PRIu64 " files, %" PRIu64 " bytes\n", check.files, check.bytes);
    return true;
}

const Command check_command = {
    .name = "check",
    .usage = "",
    .summary = "verify a data folder",
    .about =
        "Verifies the database, and reads every stored file, while the server runs or not. It "
        "changes\nnothing. Each fault is one line on standard output, and makes the exit code 1.",
    .groups = {&data_folder_flags},
    .run = run,
};
