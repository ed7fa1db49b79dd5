// The routes that make a recording, a dataset or a model from a file.
#include "api/http/idempotency.h"
#include "api/http/reply.h"
#include "api/http/router.h"
#include "service/events/import.h"
#include "service/library/intake/samples.h"

static json_t *read_file(Request *request, Upload *upload, const char *name, Error *err) {
    if (request->kind == KIND_MODEL)
        return library_add_model(upload, name, err);
    return library_add_events(request->kind, upload, name, request->options, err);
}

static json_t *from_body(Request *request, Error *err) {
    const Body *body = request->body;
    if (body->json)
        return library_cut_dataset(&request->caller, body->upload, body->name, body->json, err);
    return read_file(request, body->upload, body->name, err);
}

static json_t *from_finished_upload(Request *request, Error *err) {
    const Body *body = request->body;
    AUTO(upload_free) Upload *upload = upload_adopt(&request->caller, body->finished_id, err);
    TRY(upload);
    return read_file(request, upload, body->name ?: upload_name(upload), err);
}

static json_t *from_recording(Request *request, Error *err) {
    return library_reread(&request->caller, request->id, request->body->name, request->options,
                          err);
}

static json_t *from_simulator(Request *request, Error *err) {
    return library_add_sample(&request->caller, request->body->json, err);
}

static bool reply_created(Request *request, Creation creation, Error *err) {
    json_auto_t *object = create_once(request, creation, err);
    return reply_json(request, MHD_HTTP_CREATED, json_incref(object), err) &&
           reply_location(request, kind_noun(request->kind), object, err);
}

static bool add(Request *request, Error *err) {
    const char *id = request->body->finished_id;
    Creation creation = {.create = id ? from_finished_upload : from_body, .particulars = id};
    return reply_created(request, creation, err);
}

static bool reread(Request *request, Error *err) {
    return reply_created(request, (Creation){.create = from_recording}, err);
}

static bool add_sample(Request *request, Error *err) {
    return reply_created(request, (Creation){.create = from_simulator}, err);
}

static const Field *import_options(Kind kind) {
    return kind == KIND_DATASET ? dataset_fields : import_fields;
}

// `curl -T FILE URL` sends PUT, and appends the file's name to a URL that ends in a slash. So an
// upload takes either method, and reads {id} as a name.
// clang-format off
const Route create_routes[] = {
    {POST | PUT, "/v1/recordings",             add,    KIND_RECORDING, &file_body, .query = import_options},
    {POST | PUT, "/v1/recordings/{id}",        add,    KIND_RECORDING, &file_body, .query = import_options},
    {POST,       "/v1/recordings/{id}/reread", reread, KIND_RECORDING, &upload_options_body, .query = import_options},
    {POST,       "/v1/samples",                add_sample, KIND_RECORDING, .body = &json_body},
    {POST | PUT, "/v1/datasets",               add,    KIND_DATASET,   &file_or_json_body, .query = import_options},
    {POST | PUT, "/v1/datasets/{id}",          add,    KIND_DATASET,   &file_or_json_body, .query = import_options},
    {POST | PUT, "/v1/models",                 add,    KIND_MODEL,     .body = &file_body},
    {POST | PUT, "/v1/models/{id}",            add,    KIND_MODEL,     .body = &file_body},
    {},
};
// clang-format on
