#include "api/http/access.h"

#include <string.h>

#include "common/text.h"

bool access_check_token(const Request *request, Error *err) {
    if (strncmp(request->path, "/v1", strlen("/v1")) != 0)
        return true;
    if (!request_header_starts(request, "Authorization", "Bearer "))
        FAIL(err, ERR_UNAUTHORIZED,
             "send the header \"Authorization: Bearer TOKEN\"; the first token is in "
             "the file " ADMIN_TOKEN_NAME " in the server's data folder");
    const char *given = request_header(request, "Authorization") + strlen("Bearer");
    given += strspn(given, " ");
    size_t length = strlen(given);
    while (length > 0 && strchr(" \t", given[length - 1]))
        length--;
    AUTO(free) char *token = text_format(err, "%.*s", (int)length, given);
    return token && library_authenticate(request->library, token, err);
}

bool access_check_local(const Request *request, const Listener *listener, Error *err) {
    const char *host = request_header(request, "Host");
    const char *origin = request_header(request, "Origin");
    if (host && !listener_is_own_host(listener, host))
        FAIL(err, ERR_FORBIDDEN,
             "with --no-auth the Host must be localhost or a loopback address, not \"%.80s\"",
             host);
    if (origin && !(host && request_header_starts(request, "Origin", "http://") &&
                    strcasecmp(origin + strlen("http://"), host) == 0))
        FAIL(err, ERR_FORBIDDEN,
             "with --no-auth a web page from another Origin (\"%.80s\") may not call the server",
             origin);
    return true;
}
