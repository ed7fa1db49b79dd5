// Who is calling, and what they may do.
#include "service/library/internal.h"

#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/text.h"
#include "storage/retries.h"

bool library_authenticate(Caller *caller, const char *token, Error *err) {
    return tokens_find(caller->library->store->database, &caller->user, token, err);
}

bool library_authenticate_id(Caller *caller, const char *token_id, Error *err) {
    return tokens_find_id(caller->library->store->database, &caller->user, token_id, err);
}

// The file comes first, so that a crash cannot leave a token that nobody holds.
bool library_ensure_admin_token(Library *library, bool *created, Error *err) {
    bool had;
    TRY(tokens_had_first(library->store->database, &had, err));
    *created = !had;
    if (had)
        return true;
    char token[ID_SIZE];
    TRY(id_generate(token, TOKEN_PREFIX, err));
    AUTO(free) char *line = text_format(err, "%s\n", token);
    return line && file_publish(library->store->path, ADMIN_TOKEN_NAME, line, err) &&
           tokens_add_first(library->store->database, token, err);
}

const char *viewer_of(const Caller *caller) {
    return caller->user.admin ? ANY_VIEWER : caller->user.name;
}

Creator creator_of(const Caller *caller) {
    return (Creator){.user = caller->user.name,
                     .quota_bytes = MAX(caller->library->options.quota_bytes, 0),
                     .key = caller->key,
                     .fingerprint = caller->fingerprint};
}

Caller job_caller(Library *library, const json_t *job) {
    Caller caller = {.library = library, .user.admin = true};
    snprintf(caller.user.name, sizeof caller.user.name, "%s", json_text_at(job, "owner"));
    return caller;
}

json_t *get_to_change(const Caller *caller, Kind kind, const char *id, Error *err) {
    json_auto_t *object = library_get(caller, kind, id, err);
    TRY(object);
    if (json_is_true(json_object_get(object, "builtin")))
        FAIL(err, ERR_FORBIDDEN, "model %s is built in, and cannot be changed or deleted", id);
    const char *owner = json_text_at(object, "owner");
    if (!caller->user.admin && strcmp(owner, caller->user.name) != 0)
        FAIL(err, ERR_FORBIDDEN, "%s %s belongs to %s, who has shared it for reading only",
             kind_noun(kind), id, owner);
    return TAKE(object);
}

static json_t *usage_of(const Caller *caller, Error *err) {
    AUTO(database_release) Connection *reader =
        database_read(caller->library->store->database, err);
    TRY(reader);
    return users_usage(reader, caller->user.name, err);
}

bool quota_room(const Caller *caller, int64_t *room_bytes, Error *err) {
    int64_t quota_bytes = caller->library->options.quota_bytes;
    *room_bytes = INT64_MAX;
    if (quota_bytes == FIELD_UNSET)
        return true;
    json_auto_t *usage = usage_of(caller, err);
    *room_bytes = MAX(quota_bytes - json_integer_value(json_object_get(usage, "stored_bytes")), 0);
    return usage != nullptr;
}

json_t *library_describe_caller(const Caller *caller, Error *err) {
    const LibraryOptions *options = &caller->library->options;
    json_auto_t *usage = usage_of(caller, err);
    TRY(usage);
    json_t *quota =
        options->quota_bytes == FIELD_UNSET ? nullptr : json_integer(options->quota_bytes);
    json_t *description =
        json_pack("{ss sb so? sI}", "user", caller->user.name, "admin", caller->user.admin,
                  "quota_bytes", quota, "max_queued_jobs", (json_int_t)options->max_queued_jobs);
    json_object_update(description, usage);
    return json_made(description, err);
}

json_t *library_find_earlier(const Caller *caller, Error *err) {
    Creator creator = creator_of(caller);
    return retries_find(caller->library->store->database, &creator, err);
}
