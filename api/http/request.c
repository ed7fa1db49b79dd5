#include "api/http/request.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "common/log.h"
#include "common/text.h"

const char *request_header(const Request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool request_header_starts(const Request *request, const char *name, const char *prefix) {
    const char *value = request_header(request, name);
    return value && strncasecmp(value, prefix, strlen(prefix)) == 0;
}

bool request_is_chunked(const Request *request) {
    return request_header(request, "Transfer-Encoding");
}

uint64_t request_declared_bytes(const Request *request) {
    const char *length = request_header(request, "Content-Length");
    return length && !request_is_chunked(request) ? strtoull(length, nullptr, 10) : 0;
}

void request_choose_log_id(Request *request) {
    const char *given = request_header(request, "X-Request-Id");
    size_t length = given ? strspn(given, PLAIN_CHARACTERS ":") : 0;
    if (length > 0 && length <= MAX_LOG_ID_BYTES && !given[length] &&
        !log_mask_secrets(memcpy(request->log_id, given, length + 1)))
        return;
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) < 0)
        number = 0;
    snprintf(request->log_id, sizeof request->log_id, "req_%016" PRIx64, number);
}

int request_socket(const Request *request) {
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

bool request_is_abandoned(const Request *request) {
    struct pollfd client = {.fd = request_socket(request), .events = POLLRDHUP};
    return *request->stopping || poll(&client, 1, 0) > 0;
}

char *url_decode(const char *text, size_t length, Error *err) {
    AUTO(free) char *decoded = text_format(err, "%.*s", (int)length, text);
    TRY(decoded);
    size_t decoded_length = MHD_http_unescape(decoded);
    if (decoded_length != strlen(decoded))
        FAIL(err, ERR_MALFORMED, "the URL holds %%00, which no name or id can contain");
    return TAKE(decoded);
}

bool request_set_option(Request *request, const Field *fields, const char *name, const char *text,
                        Error *err) {
    if (json_object_get(request->options, name))
        FAIL(err, ERR_MALFORMED, "\"%s\" is given more than once", name);
    if (!request->options)
        request->options = json_object();
    return fields_set_text(request->options, fields, name, text, err);
}

typedef struct {
    Request *request;
    const Field *fields;
    Error *err;
    bool ok;
} QueryReader;

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind, const char *key,
                                      const char *value) {
    QueryReader *reader = context;
    if ((!*key && !value) || strcmp(key, TICKET_PARAMETER) == 0) // the first is a stray '&'
        return MHD_YES;
    value = value ? value : "";
    AUTO(free) char *name = url_decode(key, strlen(key), reader->err);
    AUTO(free) char *text = url_decode(value, strlen(value), reader->err);
    reader->ok = name && text &&
                 request_set_option(reader->request, reader->fields, name, text, reader->err);
    return reader->ok ? MHD_YES : MHD_NO;
}

bool request_read_query(Request *request, const Field *fields, Error *err) {
    QueryReader reader = {request, fields, err, true};
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, read_parameter, &reader);
    if (!reader.ok)
        FAIL_CONTEXT(err, "in the query");
    return true;
}
