#include <string.h>

#include "api/cli/command.h"
#include "api/cli/console.h"
#include "api/cli/data_folder.h"
#include "service/admin/account.h"
#include "storage/store.h"
#include "storage/tokens.h"
#include "storage/users.h"

#define USAGE "create NAME | list | revoke WHICH"

// --admin never comes from the environment, where it would pass unseen to every new token.
static const Field token_fields[] = {
    {.name = "admin", .type = FIELD_BOOL, .help = "the new token sees and changes everything"},
    {},
};
static const FlagGroup token_flags = {.title = "Creating", .fields = token_fields};

static bool create(Database *database, const char *name, bool admin, Error *err) {
    char token[ID_SIZE];
    TRY(tokens_create(database, token, name, admin, err));
    puts(token);
    if (console_flush(err))
        return true;
    // Nobody can say who has it.
    json_decref(tokens_revoke(database, token, &(Error){}));
    return false;
}

static bool list(Database *database, Error *err) {
    json_auto_t *tokens = tokens_list(database, err);
    return tokens && console_print_json(tokens, err);
}

static bool revoke_tokens(Database *database, const char *which, Error *err) {
    json_auto_t *ids = tokens_revoke(database, which, err);
    return ids && console_print_json(ids, err);
}

// A mistaken word is not quoted, as it may be a token.
static bool run(const Arguments *arguments, Error *err) {
    const char *const *words = arguments->files.items, *data = data_folder_path(arguments);
    size_t count = arguments->files.count;
    bool creates = count == 2 && strcmp(words[0], "create") == 0;
    bool revokes = count == 2 && strcmp(words[0], "revoke") == 0;
    bool admin = json_is_true(json_object_get(arguments->values[1], "admin"));
    if (!creates && !revokes && !(count == 1 && strcmp(words[0], "list") == 0))
        FAIL(err, ERR_INVALID, "the usage is `event-lstm token " USAGE "`");
    if (admin && !creates)
        FAIL(err, ERR_INVALID, "--admin goes with `token create` alone");
    TRY(!creates || users_check_name(words[1], err));
    TRY(account_adopt(data, nullptr, err));
    AUTO(store_close) Store *store =
        store_open_for(data, creates ? STORE_CREATE : STORE_CHANGE, err);
    TRY(store);
    return creates   ? create(store->database, words[1], admin, err)
           : revokes ? revoke_tokens(store->database, words[1], err)
                     : list(store->database, err);
}

const Command token_command = {
    .name = "token",
    .usage = USAGE,
    .summary = "create, list and revoke users' tokens",
    .about =
        "`create` prints a new token for the user NAME; it is never shown again. `revoke` takes a\n"
        "token, a token's id from `list`, or a user's name for all of that user's. Each works "
        "before\n"
        "the server's first start, and at once while it runs.",
    .files = FILES_OWN_WORDS,
    .groups = {&data_folder_flags, &token_flags},
    .run = run,
};
