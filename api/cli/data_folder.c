#include "api/cli/data_folder.h"

#include "common/json.h"

static const Field fields[] = {
    {.name = "data",
     .type = FIELD_TEXT,
     .fallback = "event-lstm-data",
     .help = "the server's data folder"},
    {},
};

const FlagGroup data_folder_flags = {
    .title = "Storage", .fields = fields, .paths = NAMES("data"), .environment = true};

const char *data_folder_path(const Arguments *arguments) {
    return json_text_at(arguments->values[0], "data") ?: fields[0].fallback;
}
