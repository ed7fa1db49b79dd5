#include "service/library/intake/incoming.h"

#include "common/lock.h"

json_t *resumable_create(const Caller *caller, const NewUpload *upload, Error *err) {
    Library *library = caller->library;
    uint64_t bytes = (uint64_t)MAX(upload->length, 0);
    TRY(check_upload_size(library, bytes, err) && claim_quota(caller, nullptr, bytes, err) &&
        check_upload_room(library, bytes, err));
    Creator creator = creator_of(caller);
    return partial_add(library->store, &creator, upload, library->options.upload_expiry_seconds,
                       err);
}

bool resumable_exists(const Caller *caller, const char *id, Error *err) {
    json_auto_t *upload = partial_get(caller->library->store, viewer_of(caller), id, err);
    return upload != nullptr;
}

json_t *resumable_get(const Caller *caller, const char *id, Error *err) {
    AUTO(hold_release) Hold *hold = hold_take(caller, id, err);
    TRY(hold);
    hold_await_quiet(hold);
    LOCKED(&hold->mutex);
    return hold_describe(hold, err);
}

const Field resumable_list_fields[] = {PAGE_FIELDS, FILTER(owner, "only this user's"), {}};

json_t *resumable_list(const Caller *caller, const json_t *query, Error *err) {
    ListQuery options = {};
    json_auto_t *parsed = fields_parse(&options, resumable_list_fields, query, err);
    return parsed ? partial_list(caller->library->store, viewer_of(caller), &options, err)
                  : nullptr;
}

bool resumable_delete(const Caller *caller, const char *id, Error *err) {
    AUTO(hold_release) Hold *hold = hold_take(caller, id, err);
    TRY(hold);
    LOCKED(&hold->mutex);
    TRY(partial_delete(caller->library->store, id, err));
    hold_dismiss_writer(hold, &(Error){ERR_NOT_FOUND, "the upload has been deleted"});
    return true;
}

int64_t resumable_max_bytes(const Library *library) {
    return library->options.max_upload_bytes;
}

bool resumable_sweep(Library *library, Error *err) {
    // So that after a restore, no quota is charged for the files that the backup left out.
    TRY(library->intake.swept || partial_forget_lost(library->store, ANY_VIEWER, err));
    library->intake.swept = true;
    json_auto_t *due = partial_due(library->store, err);
    for (size_t i = 0; i < json_array_size(due); i++)
        TRY(expire_unless_held(library, json_string_value(json_array_get(due, i)), err));
    return due != nullptr;
}
