#include "api/http/access.h"

#include <string.h>

#include "api/http/tickets.h"
#include "common/text.h"

bool access_check_token(Request *request, Error *err) {
    if (strncmp(request->path, "/v1", strlen("/v1")) != 0 && strcmp(request->path, "/metrics") != 0)
        return true;
    const char *ticket =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, TICKET_PARAMETER);
    if (ticket && !request_header_starts(request, "Authorization", "Bearer "))
        return ticket_check(request, ticket, err);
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
    return token && library_authenticate(&request->caller, token, err);
}

bool access_check_local(Request *request, const Listener *listener, bool origin_listed,
                        Error *err) {
    const char *host = request_header(request, "Host");
    const char *origin = request_header(request, "Origin");
    if (host && !listener_is_own_host(listener, host))
        FAIL(err, ERR_FORBIDDEN,
             "with --no-auth the Host must be localhost or a loopback address, not \"%.80s\"",
             host);
    const char *scheme_end = origin ? strstr(origin, "://") : nullptr;
    if (origin && !origin_listed &&
        !(host && scheme_end && strcasecmp(scheme_end + strlen("://"), host) == 0))
        FAIL(err, ERR_FORBIDDEN,
             "with --no-auth a web page from another Origin (\"%.80s\") may not call the server",
             origin);
    request->caller.user = (User){.name = ADMIN_USER, .admin = true};
    return true;
}
