// The BodyReaders for files.
#include <string.h>

#include "api/http/body.h"
#include "api/http/form.h"
#include "common/json.h"
#include "common/text.h"
#include "service/events/formats.h"

// What a form's boundaries and options may add to Content-Length. They do not count as the file.
enum { FORM_OVERHEAD_BYTES = 1 << 14 };
enum { TAR_HEADER_BYTES = 512 };

typedef struct {
    DatasetOptions reading; // first, so that the offsets of its fields, and of import_fields, hold
    const char *name, *upload;
} UploadOptions;

static const Field name_field = {FIELD(UploadOptions, name, FIELD_TEXT), .max = MAX_NAME_BYTES};
static const Field upload_field = {FIELD(UploadOptions, upload, FIELD_TEXT)};

// `name`, then the route's own options.
static bool declare_options(Body *body, const Field *fields, Error *err) {
    TRY(PUSH(body->fields, name_field, err));
    do
        TRY(PUSH(body->fields, *fields, err));
    while (fields++->name);
    return true;
}

static bool check_options(const Request *request, Error *err) {
    UploadOptions options = {};
    json_auto_t *resolved =
        fields_parse(&options, request->body->fields.items, request->options, err);
    return resolved && formats_check_named(&options.reading.import, err);
}

const char *file_base_name(const char *path) {
    TRY(path);
    const char *base = path + strlen(path);
    while (base > path && !strchr("/\\", base[-1]))
        base--;
    return *base ? base : nullptr;
}

// Names the upload after the client's file, unless it has a name.
static bool default_name(Request *request, const char *path, Error *err) {
    const char *base = file_base_name(path);
    if (!base || json_object_get(request->options, "name"))
        return true;
    AUTO(free) char *name = text_format(err, "%s", base);
    return name && request_set_option(request, request->body->fields.items, "name",
                                      text_printable(name), err);
}

// Moves a text out of the options, if it is there.
static bool take_option(Request *request, const char *name, char **text, Error *err) {
    const char *given = json_text_at(request->options, name);
    if (given)
        TRY(*text = text_format(err, "%s", given));
    json_object_del(request->options, name);
    return true;
}

static bool refuse_second_file(Error *err) {
    FAIL(err, ERR_INVALID,
         "\"upload\" names a finished upload in place of a body; put it and the options in the "
         "query, and send no body");
}

static bool file_begin(Request *request, const Field *fields, Error *err) {
    Body *body = request->body;
    TRY(PUSH(body->fields, upload_field, err) && declare_options(body, fields, err));
    TRY(request_read_query(request, body->fields.items, err));
    body->named = json_object_get(request->options, "name");
    TRY(default_name(request, request->id, err));
    TRY(check_options(request, err) && take_option(request, "upload", &body->finished_id, err));
    uint64_t bytes = request_declared_bytes(request);
    if (body->finished_id)
        return bytes == 0 || refuse_second_file(err);
    request->caller.key = request_header(request, "Idempotency-Key"); // a retry needs no room
    if (request_header_starts(request, "Content-Type", "multipart/form-data")) {
        TRY(body->form = form_begin(request, err));
        bytes -= MIN(bytes, (uint64_t)FORM_OVERHEAD_BYTES);
    }
    return (body->upload = upload_begin(&request->caller, bytes, err));
}

// A tar file starts with a name, which could be any text, but its header has NULs and JSON has
// none.
static bool could_be_json(const char *text, size_t size) {
    if (size >= 3 && memcmp(text, "\xff\xfe{", 3) == 0) // UTF-16, which gets its own message
        return true;
    size = MIN(size, TAR_HEADER_BYTES);
    size_t at = 0;
    while (at < size && text[at] && strchr(" \t\r\n\xef\xbb\xbf", text[at]))
        at++;
    return size > 0 && !memchr(text, '\0', size) && (at == size || strchr("{[", text[at]));
}

bool body_write_file(Body *body, const char *data, size_t size, Error *err) {
    if (body->may_be_json) {
        TRY(body_append_text(body, data, size, err));
        if (body->text.count >= TAR_HEADER_BYTES) {
            body->may_be_json = could_be_json(body->text.items, body->text.count);
            TRY(!body->may_be_json || body_check_json_size(body, body->text.count, err));
        }
    }
    return upload_write(body->upload, data, size, err);
}

static bool file_write_piece(Request *request, const char *data, size_t size, Error *err) {
    Body *body = request->body;
    if (body->finished_id)
        return refuse_second_file(err);
    return body->form ? form_write(body->form, data, size, err)
                      : body_write_file(body, data, size, err);
}

static bool take_name(Request *request, Error *err) {
    return take_option(request, "name", &request->body->name, err);
}

static bool file_finish(Request *request, Error *err) {
    Body *body = request->body;
    if (body->form) {
        TRY(form_finish(body->form, err));
        TRY(!json_object_get(request->options, "upload") || refuse_second_file(err));
        body->named |= !request->id && json_object_get(request->options, "name");
        TRY(default_name(request, form_file_name(body->form), err) && check_options(request, err));
    }
    return take_name(request, err);
}

const BodyReader file_body = {file_begin, file_write_piece, file_finish};

static bool either_begin(Request *request, const Field *fields, Error *err) {
    request->body->may_be_json = true;
    if (request_header_starts(request, "Content-Type", "application/json"))
        TRY(body_check_json_size(request->body, request_declared_bytes(request), err));
    return file_begin(request, fields, err);
}

static bool either_finish(Request *request, Error *err) {
    Body *body = request->body;
    TRY(file_finish(request, err));
    if (!body->may_be_json || !could_be_json(body->text.items, body->text.count))
        return true;
    if (json_object_size(request->options) > 0)
        FAIL(err, ERR_INVALID, "\"%s\" goes only with an archive, and the body is JSON",
             json_object_iter_key(json_object_iter(request->options)));
    TRY(body_check_json_size(body, body->text.count, err) && json_body.finish(request, err));
    if (body->named)
        json_object_del(body->json, "name");
    return true;
}

const BodyReader file_or_json_body = {either_begin, file_write_piece, either_finish};

static bool options_begin(Request *request, const Field *fields, Error *err) {
    Body *body = request->body;
    return declare_options(body, fields, err) &&
           request_read_query(request, body->fields.items, err) && check_options(request, err);
}

// Options that were sent in the body must not be dropped in silence.
static bool refuse_body(Request *, const char *, size_t, Error *err) {
    FAIL(err, ERR_INVALID,
         "this route takes no body; put the options in the query, as in ?width=640");
}

const BodyReader upload_options_body = {options_begin, refuse_body, take_name};
