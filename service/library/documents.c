#include "service/library/internal.h"

#include "common/clock.h"
#include "common/json.h"
#include "service/events/import.h"

// `head`, which it takes over, followed by the description and the fields that every file has.
static json_t *complete(json_t *head, json_t *description, json_t *file, Error *err) {
    json_auto_t *document = json_made(head, err);
    TRY(document);
    char now[TIMESTAMP_SIZE];
    json_auto_t *tail =
        json_pack("{sO sO ss}", "bytes", json_object_get(file, "bytes"), "sha256",
                  json_object_get(file, "sha256"), "created_at", clock_timestamp(now));
    if (json_object_update_missing(document, description) || json_object_update(document, tail))
        FAIL(err, ERR_INTERNAL, "the task did not describe its file");
    return TAKE(document);
}

static json_t *named(Kind kind, const char *name, json_t *description, json_t *file, Error *err) {
    char id[ID_SIZE];
    TRY(id_generate(id, kind_id_prefix(kind), err));
    return complete(json_pack("{ss ss}", "id", id, "name", name), description, file, err);
}

json_t *recording_document(const char *name, json_t *description, const json_t *options,
                           json_t *file, Error *err) {
    json_t *resolved = fields_parse(&(ImportOptions){}, import_fields, options, err);
    TRY(resolved);
    if (json_object_set_new(description, "options", resolved) != 0)
        FAIL(err, ERR_INTERNAL, "the task did not describe the recording");
    return named(KIND_RECORDING, name, description, file, err);
}

json_t *dataset_document(const char *name, json_t *description, json_t *file, Error *err) {
    return named(KIND_DATASET, name, description, file, err);
}

json_t *model_document(ModelOrigin origin, json_t *description, json_t *file, Error *err) {
    char id[ID_SIZE];
    TRY(id_generate(id, kind_id_prefix(KIND_MODEL), err));
    return complete(json_pack("{ss ss sb ss?}", "id", origin.builtin ? origin.name : id, "name",
                              origin.name, "builtin", origin.builtin, "job", origin.job_id),
                    description, file, err);
}

json_t *artifact_document(const Library *library, const char *job_id, json_t *file, Error *err) {
    char id[ID_SIZE], time[TIMESTAMP_SIZE];
    TRY(id_generate(id, kind_id_prefix(KIND_ARTIFACT), err));
    int64_t lifetime_s = library->options.artifact_expiry_seconds;
    const char *expires_at =
        lifetime_s == FIELD_UNSET ? nullptr : clock_timestamp_in(time, lifetime_s);
    json_auto_t *place = json_pack("{ss++ ss ss?}", "url", "/v1/artifacts/", id, "/content", "job",
                                   job_id, "expires_at", expires_at);
    return complete(json_pack("{ss ss}", "id", id, "name", json_text_at(file, "name")), place, file,
                    err);
}
