// Resumable uploads, by the tus protocol (https://tus.io/protocols/resumable-upload).
#include <inttypes.h>
#include <string.h>

#include "api/http/idempotency.h"
#include "api/http/reply.h"
#include "api/http/router.h"
#include "api/http/tus_headers.h"
#include "common/json.h"
#include "common/text.h"

static bool add_version(Request *request, Error *err) {
    return reply_header(request, err, "Tus-Resumable", TUS_VERSION) &&
           reply_header(request, err, "Tus-Version", TUS_VERSION);
}

static bool describe_protocol(Request *request, Error *err) {
    return reply_empty(request, err) &&
           reply_header(request, err, "Tus-Extension",
                        "creation,creation-with-upload,creation-defer-length,expiration,"
                        "termination") &&
           reply_header(request, err, "Tus-Max-Size", "%" PRId64,
                        resumable_max_bytes(request->caller.library));
}

static bool list_uploads(Request *request, Error *err) {
    json_t *page = resumable_list(&request->caller, request->options, err);
    return reply_json(request, MHD_HTTP_OK, page, err);
}

static const Field *list_options(Kind) {
    return resumable_list_fields;
}

static bool write_piece(Request *request, const char *data, size_t size, Error *err) {
    Transfer *transfer = request->body->transfer;
    return transfer ? transfer_write(transfer, data, size, err)
                    : ignored_body.write(request, data, size, err);
}

// The upload, with all that this request has brought.
static json_t *conclude(Request *request, Error *err) {
    Transfer *transfer = request->body->transfer;
    return transfer ? transfer_finish(transfer, err)
                    : resumable_get(&request->caller, request->id, err);
}

static json_t *create(Request *request, Error *err) {
    const char *metadata = request_header(request, "Upload-Metadata");
    NewUpload upload = {.metadata = metadata && *metadata ? metadata : nullptr};
    AUTO(free) char *name = nullptr;
    TRY(tus_read_length(request, &upload.length, err) &&
        (!metadata || tus_read_name(metadata, &name, err)));
    upload.name = name;
    if (request_declared_bytes(request) > (uint64_t)upload.length)
        FAIL(err, ERR_TOO_LARGE, "the body is longer than the Upload-Length");
    return resumable_create(&request->caller, &upload, err);
}

static json_t *get_created(Request *request, const char *id, Error *err) {
    return resumable_get(&request->caller, id, err);
}

// The upload is made before the body is read, because the body goes into it.
static bool begin_creation(Request *request, const Field *fields, Error *err) {
    uint64_t bytes = request_declared_bytes(request);
    // Some clients frame even no body in chunks.
    bool has_body =
        bytes > 0 || (request_is_chunked(request) && tus_check_type(request, &(Error){}));
    int64_t length;
    TRY(request_read_query(request, fields, err) && tus_check_version(request, err) &&
        tus_read_length(request, &length, err) && (!has_body || tus_check_type(request, err)));
    AUTO(free) char *particulars = text_format(err, "upload %" PRId64 " %s", length,
                                               request_header(request, "Upload-Metadata") ?: "");
    TRY(particulars);
    json_auto_t *upload = create_once(request, (Creation){create, get_created, particulars}, err);
    TRY(upload && (request->id = text_format(err, "%s", json_text_at(upload, "id"))));
    TransferPlan plan = {.length = LENGTH_DEFERRED,
                         .declared_bytes = bytes,
                         .all_or_nothing = !request->caller.key,
                         .repeats = request->replayed};
    return !has_body ||
           (request->body->transfer = transfer_begin(&request->caller, request->id, plan, err));
}

static bool write_first_piece(Request *request, const char *data, size_t size, Error *err) {
    if (request->body->transfer || tus_check_type(request, err))
        return write_piece(request, data, size, err);
    if (!request->replayed)
        resumable_delete(&request->caller, request->id, &(Error){});
    return false;
}

static const BodyReader creation_body = {begin_creation, write_first_piece, nullptr};

static bool reply_created(Request *request, Error *err) {
    json_auto_t *upload = conclude(request, err);
    return reply_json(request, MHD_HTTP_CREATED, json_incref(upload), err) &&
           reply_location(request, "upload", upload, err) && tus_describe(request, upload, err);
}

// A client that cannot send PATCH or DELETE posts, and names the method in a header.
static bool means(const Request *request, const char *method) {
    return strcmp(request_header(request, "X-HTTP-Method-Override") ?: request->method, method) ==
           0;
}

static bool begin_patch(Request *request, Error *err) {
    TransferPlan plan = {
        .offset = -1, .length = LENGTH_DEFERRED, .declared_bytes = request_declared_bytes(request)};
    TRY(tus_check_type(request, err) &&
        tus_read_bytes(request, "Upload-Offset", &plan.offset, err) &&
        tus_read_bytes(request, "Upload-Length", &plan.length, err));
    if (plan.offset < 0)
        FAIL(err, ERR_MALFORMED, "send Upload-Offset, the number of bytes that the server has");
    return (request->body->transfer = transfer_begin(&request->caller, request->id, plan, err));
}

static bool begin_method(Request *request, Error *err) {
    if (means(request, "GET"))
        return true;
    TRY(tus_check_version(request, err));
    if (means(request, "PATCH"))
        return begin_patch(request, err);
    if (!means(request, "HEAD") && !means(request, "DELETE"))
        FAIL(err, ERR_MALFORMED,
             "send the bytes with PATCH, or name PATCH, HEAD or DELETE in X-HTTP-Method-Override");
    return true;
}

// Whatever is wrong with the headers, an upload that is not there is the error to give.
static bool begin_on_upload(Request *request, const Field *fields, Error *err) {
    TRY(request_read_query(request, fields, err));
    if (begin_method(request, err))
        return true;
    LEAVE_AFTER(resumable_exists(&request->caller, request->id, err));
}

static const BodyReader upload_body = {begin_on_upload, write_piece, nullptr};

static bool act_on_upload(Request *request, Error *err) {
    if (means(request, "DELETE"))
        return resumable_delete(&request->caller, request->id, err) && reply_empty(request, err);
    json_auto_t *upload = conclude(request, err);
    TRY(upload);
    TRY(means(request, "PATCH") ? reply_empty(request, err)
                                : reply_json(request, MHD_HTTP_OK, json_incref(upload), err));
    return tus_describe(request, upload, err);
}

// clang-format off
const Route upload_routes[] = {
    {OPTIONS,                     "/v1/uploads",      describe_protocol, .finish_reply = add_version},
    {GET,                         "/v1/uploads",      list_uploads,      .finish_reply = add_version, .query = list_options},
    {POST,                        "/v1/uploads",      reply_created,     .finish_reply = add_version, .body = &creation_body},
    {GET | PATCH | POST | DELETE, "/v1/uploads/{id}", act_on_upload,     .finish_reply = add_version, .body = &upload_body},
    {},
};
// clang-format on
