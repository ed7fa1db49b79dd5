// The BodyReader for files.
#include <string.h>

#include "api/http/body.h"
#include "api/http/form.h"
#include "common/json.h"
#include "common/text.h"
#include "service/events/formats.h"

// What a form's boundaries and options may add to Content-Length. They do not count as the file.
enum { FORM_OVERHEAD_BYTES = 1 << 14 };

typedef struct {
    DatasetOptions reading; // first, so that the offsets of its fields, and of import_fields, hold
    const char *name;
} UploadOptions;

static const Field name_field = {FIELD(UploadOptions, name, FIELD_TEXT), .max = MAX_NAME_BYTES};

// `name`, then the route's own options.
static bool declare_options(Body *body, const Field *fields, Error *err) {
    TRY(PUSH(body->fields, name_field, err));
    do
        TRY(PUSH(body->fields, *fields, err));
    while (fields++->name);
    return true;
}

static bool check_options(const Request *request, Error *err) {
    UploadOptions options = {0};
    json_auto_t *resolved =
        fields_parse(&options, request->body->fields.items, request->options, err);
    return resolved && formats_check_named(&options.reading.import, err);
}

// Names the upload after the client's file, unless it has a name. Some clients send a whole path.
static bool default_name(Request *request, const char *path, Error *err) {
    if (!path || json_object_get(request->options, "name"))
        return true;
    const char *base = path + strlen(path);
    while (base > path && !strchr("/\\", base[-1]))
        base--;
    if (!*base)
        return true;
    AUTO(free) char *name = text_format(err, "%s", base);
    return name && request_set_option(request, request->body->fields.items, "name",
                                      text_printable(name), err);
}

static bool file_begin(Request *request, const Field *fields, Error *err) {
    Body *body = request->body;
    TRY(declare_options(body, fields, err));
    TRY(request_read_query(request, body->fields.items, err));
    TRY(default_name(request, request->id, err));
    TRY(check_options(request, err));
    uint64_t bytes = request_declared_bytes(request);
    if (request_header_starts(request, "Content-Type", "multipart/form-data")) {
        TRY(body->form = form_begin(request, err));
        bytes -= MIN(bytes, (uint64_t)FORM_OVERHEAD_BYTES);
    }
    return (body->upload = upload_begin(request->library, bytes, err));
}

static bool file_write_piece(Request *request, const char *data, size_t size, Error *err) {
    Body *body = request->body;
    return body->form ? form_write(body->form, data, size, err)
                      : upload_write(body->upload, data, size, err);
}

static bool file_finish(Request *request, Error *err) {
    Body *body = request->body;
    if (body->form)
        TRY(form_finish(body->form, err) &&
            default_name(request, form_file_name(body->form), err) && check_options(request, err));
    const char *name = json_text_at(request->options, "name");
    if (name)
        TRY(body->name = text_format(err, "%s", name));
    json_object_del(request->options, "name");
    return true;
}

const BodyReader file_body = {file_begin, file_write_piece, file_finish};
