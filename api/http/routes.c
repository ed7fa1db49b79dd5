// Every route, and its handler. openapi.yaml describes each.
#include "api/http/download.h"
#include "api/http/prefer.h"
#include "api/http/reply.h"
#include "api/http/router.h"
#include "common/clock.h"
#include "common/embedded.h"
#include "common/json.h"
#include "common/version.h"
#include "service/events/import.h"

// How often a waiting request looks whether its client is still there.
static const double WAIT_SLICE_SECONDS = 2;

static bool get_health(Request *request, Error *err) {
    json_t *health = json_pack("{ss ss}", "status", "ok", "version", EVENT_LSTM_VERSION);
    return reply_json(request, MHD_HTTP_OK, json_made(health, err), err);
}

static bool get_openapi(Request *request, Error *err) {
    const Embedded *file = embedded_find("openapi.yaml");
    struct MHD_Response *response =
        MHD_create_response_from_buffer(file->size, (void *)file->data, MHD_RESPMEM_PERSISTENT);
    return reply_with(request, MHD_HTTP_OK, response, err) &&
           reply_header(request, err, "Content-Type", "application/yaml");
}

static bool list_objects(Request *request, Error *err) {
    json_t *page = library_list(request->library, request->kind, request->options, err);
    return reply_json(request, MHD_HTTP_OK, page, err);
}

static bool get_object(Request *request, Error *err) {
    json_t *object = library_get(request->library, request->kind, request->id, err);
    return reply_json(request, MHD_HTTP_OK, object, err);
}

static bool delete_object(Request *request, Error *err) {
    return library_delete(request->library, request->kind, request->id, err) &&
           reply_empty(request, err);
}

static bool get_content(Request *request, Error *err) {
    Content content;
    return library_open_content(request->library, &content, request->kind, request->id, err) &&
           reply_download(request, &content, err);
}

static bool get_events(Request *request, Error *err) {
    Content content;
    Export *export =
        library_open_events(request->library, &content, request->id, request->options, err);
    return export && reply_export(request, &content, export, err);
}

static bool add_location(Request *request, const json_t *object, Error *err) {
    return reply_header(request, err, "Location", "/v1/%ss/%s", kind_noun(request->kind),
                        json_text_at(object, "id"));
}

// Takes the reference.
static bool reply_created(Request *request, json_t *object, Error *err) {
    json_auto_t *owned = object;
    return reply_json(request, MHD_HTTP_CREATED, json_incref(owned), err) &&
           add_location(request, owned, err);
}

static bool add_events(Request *request, Error *err) {
    const Body *body = request->body;
    json_t *object =
        body->json
            ? library_cut_dataset(request->library, body->upload, body->name, body->json, err)
            : library_add_events(request->kind, body->upload, body->name, request->options, err);
    return reply_created(request, object, err);
}

static bool reread(Request *request, Error *err) {
    json_t *recording =
        library_reread(request->library, request->id, request->body->name, request->options, err);
    return reply_created(request, recording, err);
}

static bool list_clips(Request *request, Error *err) {
    json_t *page = library_list_clips(request->library, request->id, request->options, err);
    return reply_json(request, MHD_HTTP_OK, page, err);
}

static bool add_model(Request *request, Error *err) {
    const Body *body = request->body;
    return reply_created(request, library_add_model(body->upload, body->name, err), err);
}

// Answers with the job once it has ended or the wait that the client prefers is over. If the job is
// deleted meanwhile, the answer is its last known state.
static bool reply_job(Request *request, unsigned status, json_t *job, Error *err) {
    TRY(job);
    json_auto_t *latest = json_incref(job);
    int wait_seconds = prefer_wait_seconds(request);
    double deadline = clock_seconds() + wait_seconds;
    double left = wait_seconds;
    while (left > 0 && json_is_null(json_object_get(latest, "finished_at"))) {
        json_t *newer = library_wait_job(request->library, json_text_at(job, "id"),
                                         MIN(left, WAIT_SLICE_SECONDS), err);
        if (!newer)
            break;
        json_decref(latest);
        latest = newer;
        left = request_is_abandoned(request) ? 0 : deadline - clock_seconds();
    }
    return reply_json(request, status, TAKE(latest), err) &&
           (wait_seconds == NO_WAIT ||
            reply_header(request, err, "Preference-Applied", "wait=%d", wait_seconds));
}

static bool submit_job(Request *request, Error *err) {
    json_auto_t *job = library_submit_job(request->library, request->body->json, err);
    return reply_job(request, MHD_HTTP_ACCEPTED, job, err) && add_location(request, job, err);
}

static bool get_job(Request *request, Error *err) {
    if (prefer_wait_seconds(request) == NO_WAIT)
        return reply_json(request, MHD_HTTP_OK,
                          job_cache_get(request->jobs, request->library, request->id, err), err);
    json_auto_t *job = library_get(request->library, KIND_JOB, request->id, err);
    return reply_job(request, MHD_HTTP_OK, job, err);
}

static bool cancel_job(Request *request, Error *err) {
    json_t *job = library_cancel_job(request->library, request->id, err);
    return reply_json(request, MHD_HTTP_OK, job, err);
}

static const Field *import_options(Kind kind) {
    return kind == KIND_DATASET ? dataset_fields : import_fields;
}

static const Field *export_options(Kind kind) {
    (void)kind;
    return export_fields;
}

static const Field *clip_options(Kind kind) {
    (void)kind;
    return clip_list_fields;
}

// `curl -T FILE URL` sends PUT, and appends the file's name to a URL that ends in a slash. So an
// upload takes either method, and reads {id} as a name.
// clang-format off
const Route routes[] = {
    {GET,        "/healthz",                    .handle = get_health},
    {GET,        "/openapi.yaml",               .handle = get_openapi},

    {POST | PUT, "/v1/recordings",              add_events,    KIND_RECORDING, &file_body, import_options},
    {POST | PUT, "/v1/recordings/{id}",         add_events,    KIND_RECORDING, &file_body, import_options},
    {GET,        "/v1/recordings",              list_objects,  KIND_RECORDING, .query = library_list_fields},
    {GET,        "/v1/recordings/{id}",         get_object,    .kind = KIND_RECORDING},
    {DELETE,     "/v1/recordings/{id}",         delete_object, .kind = KIND_RECORDING},
    {GET,        "/v1/recordings/{id}/content", get_content,   .kind = KIND_RECORDING},
    {GET,        "/v1/recordings/{id}/events",  get_events,    KIND_RECORDING, .query = export_options},
    {POST,       "/v1/recordings/{id}/reread",  reread,        KIND_RECORDING, &upload_options_body, import_options},

    {POST | PUT, "/v1/datasets",                add_events,    KIND_DATASET, &file_or_json_body, import_options},
    {POST | PUT, "/v1/datasets/{id}",           add_events,    KIND_DATASET, &file_or_json_body, import_options},
    {GET,        "/v1/datasets",                list_objects,  KIND_DATASET, .query = library_list_fields},
    {GET,        "/v1/datasets/{id}",           get_object,    .kind = KIND_DATASET},
    {DELETE,     "/v1/datasets/{id}",           delete_object, .kind = KIND_DATASET},
    {GET,        "/v1/datasets/{id}/content",   get_content,   .kind = KIND_DATASET},
    {GET,        "/v1/datasets/{id}/clips",     list_clips,    KIND_DATASET, .query = clip_options},

    {POST,       "/v1/jobs",                    submit_job,    KIND_JOB, .body = &json_body},
    {GET,        "/v1/jobs",                    list_objects,  KIND_JOB, .query = library_list_fields},
    {GET,        "/v1/jobs/{id}",               get_job,       .kind = KIND_JOB},
    {DELETE,     "/v1/jobs/{id}",               delete_object, .kind = KIND_JOB},
    {POST,       "/v1/jobs/{id}/cancel",        cancel_job,    .kind = KIND_JOB},

    {POST | PUT, "/v1/models",                  add_model,     KIND_MODEL, .body = &file_body},
    {POST | PUT, "/v1/models/{id}",             add_model,     KIND_MODEL, .body = &file_body},
    {GET,        "/v1/models",                  list_objects,  KIND_MODEL, .query = library_list_fields},
    {GET,        "/v1/models/{id}",             get_object,    .kind = KIND_MODEL},
    {DELETE,     "/v1/models/{id}",             delete_object, .kind = KIND_MODEL},
    {GET,        "/v1/models/{id}/content",     get_content,   .kind = KIND_MODEL},

    {GET,        "/v1/artifacts",               list_objects,  KIND_ARTIFACT, .query = library_list_fields},
    {GET,        "/v1/artifacts/{id}",          get_object,    .kind = KIND_ARTIFACT},
    {DELETE,     "/v1/artifacts/{id}",          delete_object, .kind = KIND_ARTIFACT},
    {GET,        "/v1/artifacts/{id}/content",  get_content,   .kind = KIND_ARTIFACT},
    {0},
};
// clang-format on
