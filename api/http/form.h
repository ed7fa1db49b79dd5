// A multipart/form-data upload. The field `file` streams into the request's upload, and every other
// field is one of its options.
#pragma once

#include "api/http/request.h"

typedef struct Form Form;

Form *form_begin(Request *request, Error *err);
bool form_write(Form *form, const char *data, size_t size, Error *err);
// Fails if the form is cut off or has no file.
bool form_finish(Form *form, Error *err);
// The file's name as the client sent it, or null.
const char *form_file_name(const Form *form);
void form_free(Form *form);
DEFINE_AUTO(Form, form_free)
