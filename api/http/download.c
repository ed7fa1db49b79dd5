#include "api/http/download.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/http/reply.h"
#include "common/log.h"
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

typedef struct {
    char text[SHA256_HEX_SIZE + 2];
} Etag;

static Etag etag_of(const Content *content) {
    Etag etag;
    snprintf(etag.text, sizeof etag.text, "\"%s\"", content->sha256);
    return etag;
}

static Selection select_part(const Request *request, const Content *content) {
    const Etag etag = etag_of(content);
    const uint64_t file_bytes = content->bytes;
    // The tag has its quotes, so a search finds it only as a whole member of a list, weak or not.
    const char *held = request_header(request, "If-None-Match");
    if (held && (strcmp(held, "*") == 0 || strstr(held, etag.text)))
        return (Selection){MHD_HTTP_NOT_MODIFIED, 0, file_bytes};
    const char *if_range = request_header(request, "If-Range");
    if (strcmp(request->method, "GET") == 0 && request_header_starts(request, "Range", "bytes=") &&
        (!if_range || strcmp(if_range, etag.text) == 0))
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

// Takes over `response`, which holds the part.
static bool reply_part(Request *request, const Content *content, Selection part,
                       struct MHD_Response *response, Error *err) {
    TRY(reply_with(request, part.status, response, err));
    if (part.status == MHD_HTTP_RANGE_NOT_SATISFIABLE) {
        error_set(err, ERR_RANGE, "the Range holds none of the file's %" PRIu64 " bytes",
                  content->bytes);
        return reply_problem(request, err) &&
               reply_header(request, err, "Content-Range", "bytes */%" PRIu64, content->bytes);
    }
    if (part.status == MHD_HTTP_PARTIAL_CONTENT)
        TRY(reply_header(request, err, "Content-Range", "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                         part.offset, part.offset + part.bytes - 1, content->bytes));
    return reply_header(request, err, "ETag", "%s", etag_of(content).text) &&
           reply_header(request, err, "Cache-Control", "private, no-cache") &&
           reply_header(request, err, "Accept-Ranges", "bytes") &&
           reply_header(request, err, "Content-Type", "application/octet-stream") &&
           add_disposition(request, content->name, err);
}

bool reply_download(Request *request, const Content *content, Error *err) {
    AUTO(close) int fd = content->fd;
    Selection part = select_part(request, content);
    struct MHD_Response *response =
        MHD_create_response_from_fd_at_offset64(part.bytes, fd, part.offset);
    if (response)
        take_fd(&fd); // the response closes it
    return reply_part(request, content, part, response, err);
}

typedef struct {
    Export *export;
    Selection part;
} ExportPart;

static ssize_t read_export(void *context, uint64_t position, char *data, size_t room) {
    const ExportPart *source = context;
    size_t size = MIN(room, source->part.bytes - position);
    Error err;
    if (export_read(source->export, data, source->part.offset + position, size, &err))
        return (ssize_t)size;
    log_entry(LOG_LEVEL_ERROR, "cannot send a recording's events",
              json_pack("{so}", "detail", log_text(err.detail)));
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

static void free_export(void *context) {
    export_close(((ExportPart *)context)->export);
    free(context);
}

bool reply_export(Request *request, const Content *content, Export *export, Error *err) {
    enum { BLOCK_BYTES = 1 << 18 };
    ExportPart *source = NEW(ExportPart, err);
    if (!source)
        LEAVE_AFTER(export_close(export));
    Selection part = select_part(request, content);
    *source = (ExportPart){export, part};
    struct MHD_Response *response = MHD_create_response_from_callback(
        part.bytes, BLOCK_BYTES, read_export, source, free_export);
    if (!response)
        free_export(source);
    return reply_part(request, content, part, response, err);
}
