#include "api/http/form.h"

#include <string.h>

#include "api/http/body.h"
#include "common/text.h"

enum { PARSER_BUFFER_BYTES = 1 << 16, MAX_VALUE_BYTES = 4096 };

struct Form {
    Request *request;
    struct MHD_PostProcessor *parser;
    Error *err; // of the call that is driving the parser
    bool failed;

    char *part; // the name of the field being read
    uint64_t part_bytes;
    char value[MAX_VALUE_BYTES + 1]; // its text, unless it is the file
    bool has_file;
    char *file_name;
};

static bool is_file(const char *part) {
    return strcmp(part, "file") == 0;
}

static bool end_part(Form *form, Error *err) {
    AUTO(free) char *part = TAKE(form->part);
    if (!part || is_file(part))
        return true;
    form->value[form->part_bytes] = '\0';
    if (!request_set_option(form->request, form->request->body->fields.items, part, form->value,
                            err))
        FAIL_CONTEXT(err, "in the form");
    return true;
}

static bool begin_part(Form *form, const char *part, const char *file_name, Error *err) {
    TRY(end_part(form, err));
    if (is_file(part)) {
        if (form->has_file)
            FAIL(err, ERR_INVALID, "the form has more than one \"file\"; send one in each request");
        form->has_file = true;
        if (file_name)
            TRY(form->file_name = text_format(err, "%s", file_name));
    } else if (file_name && !fields_find(form->request->body->fields.items, part)) {
        FAIL(err, ERR_INVALID, "the form's file must be in the field \"file\", not \"%.80s\"",
             part);
    }
    form->part_bytes = 0;
    return (form->part = text_format(err, "%s", part));
}

static bool take_piece(Form *form, const char *part, const char *file_name, const char *data,
                       uint64_t offset, size_t size, Error *err) {
    if (!part)
        FAIL(err, ERR_MALFORMED, "a part of the form has no name=\"...\", with the quotes");
    // The parser may announce a part with an empty piece, so offset 0 can come twice.
    if (!form->part || strcmp(form->part, part) != 0 || offset != form->part_bytes)
        TRY(begin_part(form, part, file_name, err));
    if (size == 0)
        return true;
    if (is_file(part))
        TRY(body_write_file(form->request->body, data, size, err));
    else if (form->part_bytes + size > MAX_VALUE_BYTES || memchr(data, '\0', size))
        FAIL(err, ERR_INVALID, "the form's field \"%.80s\" must be text of at most %d bytes", part,
             MAX_VALUE_BYTES);
    else
        memcpy(form->value + form->part_bytes, data, size);
    form->part_bytes += size;
    return true;
}

static enum MHD_Result on_piece(void *context, enum MHD_ValueKind, const char *part,
                                const char *file_name, const char *, const char *, const char *data,
                                uint64_t offset, size_t size) {
    Form *form = context;
    form->failed = !take_piece(form, part, file_name, data, offset, size, form->err);
    return form->failed ? MHD_NO : MHD_YES;
}

Form *form_begin(Request *request, Error *err) {
    AUTO(form_free) Form *form = NEW(Form, err);
    TRY(form);
    form->request = request;
    form->parser =
        MHD_create_post_processor(request->connection, PARSER_BUFFER_BYTES, on_piece, form);
    if (!form->parser)
        FAIL(err, ERR_MALFORMED,
             "the Content-Type is multipart/form-data without a usable boundary; let the client "
             "set that header");
    return TAKE(form);
}

bool form_write(Form *form, const char *data, size_t size, Error *err) {
    form->err = err;
    if (MHD_post_process(form->parser, data, size) == MHD_YES)
        return true;
    if (!form->failed)
        error_set(err, ERR_MALFORMED, "the body is not valid multipart/form-data");
    return false;
}

bool form_finish(Form *form, Error *err) {
    if (MHD_destroy_post_processor(TAKE(form->parser)) != MHD_YES)
        FAIL(err, ERR_MALFORMED, "the multipart form ends before its closing boundary");
    if (!form->part)
        FAIL(err, ERR_MALFORMED,
             "the form has no part that starts with its boundary, which must be the last "
             "parameter of the Content-Type");
    TRY(end_part(form, err));
    if (!form->has_file)
        FAIL(err, ERR_INVALID, "the form has no field \"file\"; with curl, use -F file=@PATH");
    return true;
}

const char *form_file_name(const Form *form) {
    return form->file_name;
}

void form_free(Form *form) {
    if (!form)
        return;
    if (form->parser)
        MHD_destroy_post_processor(form->parser);
    free(form->part);
    free(form->file_name);
    free(form);
}
