#include "api/http/proxy.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

#include "api/http/reply.h"
#include "common/text.h"

enum { MAX_PREFIX_BYTES = 256 };

// A proxy appends to what the client sent, in the same header or in a new one.
static enum MHD_Result find_last_hop(void *last, enum MHD_ValueKind, const char *header,
                                     const char *value) {
    if (value && strcasecmp(header, "X-Forwarded-For") == 0) {
        const char *comma = strrchr(value, ','), *hop = comma ? comma + 1 : value;
        *(const char **)last = hop + strspn(hop, " \t");
    }
    return MHD_YES;
}

static bool forwarded_address(char address[INET6_ADDRSTRLEN], const Request *request) {
    const char *hop = "";
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, find_last_hop, (void *)&hop);
    int family = strchr(hop, ':') ? AF_INET6 : AF_INET;
    struct in6_addr bytes;
    return inet_pton(family, hop, &bytes) == 1 &&
           inet_ntop(family, &bytes, address, INET6_ADDRSTRLEN);
}

void proxy_client_address(char address[INET6_ADDRSTRLEN], const Request *request, bool trusted) {
    if (trusted && forwarded_address(address, request))
        return;
    const struct sockaddr *peer =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    const void *bytes = peer->sa_family == AF_INET6
                            ? (const void *)&((const struct sockaddr_in6 *)peer)->sin6_addr
                            : &((const struct sockaddr_in *)peer)->sin_addr;
    inet_ntop(peer->sa_family, bytes, address, INET6_ADDRSTRLEN);
}

// Two slashes, or a backslash, would make a browser read the name of another host.
static bool is_plain_path(const char *text) {
    return *text == '/' && !strstr(text, "//") && strlen(text) <= MAX_PREFIX_BYTES &&
           !text[strspn(text, PLAIN_CHARACTERS "/~%")];
}

bool proxy_prefix_location(Request *request, Error *err) {
    const char *location = MHD_get_response_header(request->response, "Location");
    const char *prefix = location ? request_header(request, "X-Forwarded-Prefix") : nullptr;
    if (!prefix || !is_plain_path(prefix))
        return true;
    AUTO(free) char *path = text_format(err, "%s", location);
    TRY(path);
    MHD_del_response_header(request->response, "Location", path);
    int length = (int)strlen(prefix);
    return reply_header(request, err, "Location", "%.*s%s", length - (prefix[length - 1] == '/'),
                        prefix, path);
}
