// The routes that read, change and delete objects, and those of jobs.
#include "api/http/download.h"
#include "api/http/idempotency.h"
#include "api/http/prefer.h"
#include "api/http/reply.h"
#include "api/http/router.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/version.h"

// How often a waiting request looks whether its client is still there.
static constexpr double WAIT_SLICE_SECONDS = 2;

static bool get_health(Request *request, Error *err) {
    json_t *health = json_pack("{ss ss}", "status", "ok", "version", EVENT_LSTM_VERSION);
    return reply_json(request, MHD_HTTP_OK, json_made(health, err), err);
}

static bool get_caller(Request *request, Error *err) {
    return reply_json(request, MHD_HTTP_OK, library_describe_caller(&request->caller, err), err);
}

static bool list_objects(Request *request, Error *err) {
    json_t *page = library_list(&request->caller, request->kind, request->options, err);
    return reply_json(request, MHD_HTTP_OK, page, err);
}

static bool get_object(Request *request, Error *err) {
    json_t *object = library_get(&request->caller, request->kind, request->id, err);
    return reply_json(request, MHD_HTTP_OK, object, err);
}

static bool update_object(Request *request, Error *err) {
    json_t *object =
        library_update(&request->caller, request->kind, request->id, request->body->json, err);
    return reply_json(request, MHD_HTTP_OK, object, err);
}

static bool delete_object(Request *request, Error *err) {
    return library_delete(&request->caller, request->kind, request->id, err) &&
           reply_empty(request, err);
}

static bool get_content(Request *request, Error *err) {
    Content content;
    return library_open_content(&request->caller, &content, request->kind, request->id, err) &&
           reply_download(request, &content, err);
}

static bool get_events(Request *request, Error *err) {
    Content content;
    Export *export =
        library_open_events(&request->caller, &content, request->id, request->options, err);
    return export && reply_export(request, &content, export, err);
}

static bool list_clips(Request *request, Error *err) {
    json_t *page = library_list_clips(&request->caller, request->id, request->options, err);
    return reply_json(request, MHD_HTTP_OK, page, err);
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
        json_t *newer = library_wait_job(&request->caller, json_text_at(job, "id"),
                                         MIN(left, WAIT_SLICE_SECONDS), err);
        if (!newer)
            break;
        json_object_set(newer, "reused", json_object_get(job, "reused"));
        json_decref(latest);
        latest = newer;
        left = request_is_abandoned(request) ? 0 : deadline - clock_seconds();
    }
    return reply_json(request, status, TAKE(latest), err) &&
           (wait_seconds == NO_WAIT ||
            reply_header(request, err, "Preference-Applied", "wait=%d", wait_seconds));
}

static json_t *queue_job(Request *request, Error *err) {
    return library_submit_job(&request->caller, request->body->json, err);
}

static bool submit_job(Request *request, Error *err) {
    json_auto_t *job = create_once(request, (Creation){.create = queue_job}, err);
    if (request->replayed && json_is_true(json_object_get(request->body->json, "reuse")))
        json_object_set_new(job, "reused", json_true());
    body_clear(request->body); // before a wait, which may be long
    return reply_job(request, MHD_HTTP_ACCEPTED, job, err) &&
           reply_location(request, kind_noun(KIND_JOB), job, err);
}

static bool get_job(Request *request, Error *err) {
    if (prefer_wait_seconds(request) == NO_WAIT)
        return reply_json(request, MHD_HTTP_OK,
                          job_cache_get(request->jobs, &request->caller, request->id, err), err);
    json_auto_t *job = library_get(&request->caller, KIND_JOB, request->id, err);
    return reply_job(request, MHD_HTTP_OK, job, err);
}

static bool cancel_job(Request *request, Error *err) {
    json_t *job = library_cancel_job(&request->caller, request->id, err);
    return reply_json(request, MHD_HTTP_OK, job, err);
}

static const Field *export_options(Kind) {
    return export_fields;
}

static const Field *clip_options(Kind) {
    return clip_list_fields;
}

// clang-format off
const Route object_routes[] = {
    {GET,        "/healthz",                    .handle = get_health},
    {GET,        "/v1/me",                      .handle = get_caller},

    {GET,        "/v1/recordings",              list_objects,  KIND_RECORDING, .query = library_list_fields},
    {GET,        "/v1/recordings/{id}",         get_object,    .kind = KIND_RECORDING},
    {PATCH,      "/v1/recordings/{id}",         update_object, KIND_RECORDING, .body = &json_body},
    {DELETE,     "/v1/recordings/{id}",         delete_object, .kind = KIND_RECORDING},
    {GET,        "/v1/recordings/{id}/content", get_content,   .kind = KIND_RECORDING},
    {GET,        "/v1/recordings/{id}/events",  get_events,    KIND_RECORDING, .query = export_options},

    {GET,        "/v1/datasets",                list_objects,  KIND_DATASET, .query = library_list_fields},
    {GET,        "/v1/datasets/{id}",           get_object,    .kind = KIND_DATASET},
    {PATCH,      "/v1/datasets/{id}",           update_object, KIND_DATASET, .body = &json_body},
    {DELETE,     "/v1/datasets/{id}",           delete_object, .kind = KIND_DATASET},
    {GET,        "/v1/datasets/{id}/content",   get_content,   .kind = KIND_DATASET},
    {GET,        "/v1/datasets/{id}/clips",     list_clips,    KIND_DATASET, .query = clip_options},

    {POST,       "/v1/jobs",                    submit_job,    KIND_JOB, .body = &json_body},
    {GET,        "/v1/jobs",                    list_objects,  KIND_JOB, .query = library_list_fields},
    {GET,        "/v1/jobs/{id}",               get_job,       .kind = KIND_JOB},
    {PATCH,      "/v1/jobs/{id}",               update_object, KIND_JOB, .body = &json_body},
    {DELETE,     "/v1/jobs/{id}",               delete_object, .kind = KIND_JOB},
    {POST,       "/v1/jobs/{id}/cancel",        cancel_job,    .kind = KIND_JOB},

    {GET,        "/v1/models",                  list_objects,  KIND_MODEL, .query = library_list_fields},
    {GET,        "/v1/models/{id}",             get_object,    .kind = KIND_MODEL},
    {PATCH,      "/v1/models/{id}",             update_object, KIND_MODEL, .body = &json_body},
    {DELETE,     "/v1/models/{id}",             delete_object, .kind = KIND_MODEL},
    {GET,        "/v1/models/{id}/content",     get_content,   .kind = KIND_MODEL},

    {GET,        "/v1/artifacts",               list_objects,  KIND_ARTIFACT, .query = library_list_fields},
    {GET,        "/v1/artifacts/{id}",          get_object,    .kind = KIND_ARTIFACT},
    {PATCH,      "/v1/artifacts/{id}",          update_object, KIND_ARTIFACT, .body = &json_body},
    {DELETE,     "/v1/artifacts/{id}",          delete_object, .kind = KIND_ARTIFACT},
    {GET,        "/v1/artifacts/{id}/content",  get_content,   .kind = KIND_ARTIFACT},
    {},
};
// clang-format on
