// How a request's body is taken in. A route names one BodyReader.
#pragma once

#include <sys/queue.h>

#include "api/http/request.h"
#include "service/library/intake/resumable.h"

// What a reader keeps between calls, and then hands to the handler.
struct Body {
    int64_t max_json_bytes;
    ARRAY(char) text;
    json_t *json;
    const char *user;      // who sends it
    size_t charged_bytes;  // of that user's share of memory; 0 while the text is small
    LIST_ENTRY(Body) link; // among the bodies that are charged

    Transfer *transfer; // into a resumable upload

    Upload *upload;
    char *finished_id;   // the resumable upload that is named in place of a body, or null
    char *name;          // the upload's, or null
    ARRAY(Field) fields; // the options that the upload takes
    struct Form *form;   // Null unless the upload is multipart
    bool may_be_json;    // while so, the upload is copied to `text`
    bool named;          // by an option, rather than after its file
};

typedef struct {
    // Before any of the body is read: reads the query, and refuses all that the headers rule out.
    bool (*begin)(Request *request, const Field *fields, Error *err);
    bool (*write)(Request *request, const char *data, size_t size, Error *err);
    bool (*finish)(Request *request, Error *err);
} BodyReader;

// Takes a body as large as a JSON one, and makes nothing of it.
extern const BodyReader ignored_body;
// Fills `json`, whatever the Content-Type says.
extern const BodyReader json_body;
// Fills `upload` and `name` from the raw body, or from the field `file` of a multipart form.
// With ?upload=ID it fills `finished_id` in place of `upload`, and refuses any body.
extern const BodyReader file_body;
// The same, and also fills `json` if the file turns out to be JSON.
extern const BodyReader file_or_json_body;
// Fills `name` and the options as an upload does, and refuses any body.
extern const BodyReader upload_options_body;

// For the readers.
bool body_check_json_size(const Body *body, uint64_t bytes, Error *err);
bool body_append_text(Body *body, const char *data, size_t size, Error *err);
// The last part of a path as clients send it, or null if there is none.
const char *file_base_name(const char *path);
// The next piece of an uploaded file.
bool body_write_file(Body *body, const char *data, size_t size, Error *err);

// Releases what the body holds, and with it any upload that was not published.
void body_clear(Body *body);
