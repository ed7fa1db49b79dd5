#include "api/http/download.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/http/reply.h"
#include "common/text.h"

typedef struct {
    unsigned status;
    uint64_t offset, bytes;
} Selection;

// Leaves `number` as it is if there are no digits. One that does not fit becomes UINT64_MAX.
static bool read_number(uint64_t *number, const char **at) {
    TRY(isdigit((unsigned char)**at));
    char *end;
    *number = strtoull(*at, &end, 10);
    *at = end;
    return true;
}

// `at` follows "bytes=". Several ranges, or a malformed one, select the whole file.
static Selection select_range(const char *at, uint64_t file_bytes) {
    Selection whole = {MHD_HTTP_OK, 0, file_bytes};
    uint64_t first = 0, last = UINT64_MAX;
    bool has_first = read_number(&first, &at);
    if (*at++ != '-')
        return whole;
    bool has_last = read_number(&last, &at);
    if (at[strspn(at, " \t")] || !(has_first || has_last) || last < first)
        return whole;
    if (!has_first) {
        first = file_bytes - MIN(last, file_bytes);
        last = UINT64_MAX;
    }
    if (first >= file_bytes)
        return (Selection){.status = MHD_HTTP_RANGE_NOT_SATISFIABLE};
    return (Selection){MHD_HTTP_PARTIAL_CONTENT, first, MIN(last, file_bytes - 1) - first + 1};
}

static Selection select_part(const Request *request, const char *etag, uint64_t file_bytes) {
    // The tag has its quotes, so a search finds it only as a whole member of a list, weak or not.
    const char *held = request_header(request, "If-None-Match");
    if (held && (strcmp(held, "*") == 0 || strstr(held, etag)))
        return (Selection){MHD_HTTP_NOT_MODIFIED, 0, file_bytes};
    const char *if_range = request_header(request, "If-Range");
    if (strcmp(request->method, "GET") == 0 && request_header_starts(request, "Range", "bytes=") &&
        (!if_range || strcmp(if_range, etag) == 0))
        return select_range(request_header(request, "Range") + strlen("bytes="), file_bytes);
    return (Selection){MHD_HTTP_OK, 0, file_bytes};
}

// RFC 6266: `filename` for clients that know only ASCII, and `filename*` (RFC 8187) if that loses
// anything. Neither can name a folder.
static bool add_disposition(Request *request, const char *users_name, Error *err) {
    char name[MAX_NAME_BYTES + 1], encoded[3 * MAX_NAME_BYTES + 1] = "";
    snprintf(name, sizeof name, "%s", users_name);
    bool lossy = false;
    char *out = encoded;
    for (char *at = text_printable(name); *at; at++) {
        if (strchr("/\\", *at))
            *at = '_';
        unsigned char byte = (unsigned char)*at;
        bool ascii = byte < 0x80;
        out +=
            sprintf(out, ascii && (isalnum(byte) || strchr("-._", byte)) ? "%c" : "%%%02X", byte);
        if (!ascii || strchr("\"%;", byte)) {
            *at = '_';
            lossy = true;
        }
    }
    return reply_header(request, err, "Content-Disposition", "attachment; filename=\"%s\"%s%s",
                        name, lossy ? "; filename*=UTF-8''" : "", lossy ? encoded : "");
}

bool reply_download(Request *request, const Content *content, Error *err) {
    AUTO(close) int fd = content->fd;
    char etag[SHA256_HEX_SIZE + 2];
    snprintf(etag, sizeof etag, "\"%s\"", content->sha256);
    Selection part = select_part(request, etag, content->bytes);
    if (part.status == MHD_HTTP_RANGE_NOT_SATISFIABLE) {
        error_set(err, ERR_RANGE, "the Range holds none of the file's %" PRIu64 " bytes",
                  content->bytes);
        return reply_problem(request, err) &&
               reply_header(request, err, "Content-Range", "bytes */%" PRIu64, content->bytes);
    }
    struct MHD_Response *response =
        MHD_create_response_from_fd_at_offset64(part.bytes, fd, part.offset);
    if (response)
        take_fd(&fd); // the response closes it
    TRY(reply_with(request, part.status, response, err));
    if (part.status == MHD_HTTP_PARTIAL_CONTENT)
        TRY(reply_header(request, err, "Content-Range", "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                         part.offset, part.offset + part.bytes - 1, content->bytes));
    return reply_header(request, err, "ETag", "%s", etag) &&
           reply_header(request, err, "Cache-Control", "private, no-cache") &&
           reply_header(request, err, "Accept-Ranges", "bytes") &&
           reply_header(request, err, "Content-Type", "application/octet-stream") &&
           add_disposition(request, content->name, err);
}
