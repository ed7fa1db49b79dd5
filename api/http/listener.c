#include "api/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

DEFINE_AUTO(struct addrinfo, freeaddrinfo)

const char *split_authority(char host[NI_MAXHOST], const char *authority) {
    bool bracketed = *authority == '[';
    const char *start = authority + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":");
    TRY(length > 0 && length < NI_MAXHOST && (!bracketed || start[length]));
    snprintf(host, NI_MAXHOST, "%.*s", (int)length, start);
    const char *port = start + length + bracketed;
    TRY(!*port || *port++ == ':');
    return port[strspn(port, "0123456789")] ? nullptr : port;
}

static bool is_loopback(const struct addrinfo *address) {
    if (address->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
    in_addr_t ip = ((const struct sockaddr_in *)address->ai_addr)->sin_addr.s_addr;
    return ntohl(ip) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool listener_is_own_host(const Listener *listener, const char *authority) {
    char host[NI_MAXHOST];
    TRY(split_authority(host, authority));
    if (strcasecmp(host, "localhost") == 0 || strcasecmp(host, listener->host) == 0)
        return true;
    AUTO(freeaddrinfo) struct addrinfo *found = nullptr;
    return getaddrinfo(host, nullptr, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) ==
               0 &&
           is_loopback(found);
}

// A name with both kinds of address gets its IPv4 one, which works where IPv6 is turned off.
static const struct addrinfo *choose_address(const struct addrinfo *found) {
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET)
            return each;
    return found;
}

static bool describe(Listener *listener, int fd, Error *err) {
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        FAIL_ERRNO(err, "cannot tell the listening address");
    snprintf(listener->address, sizeof listener->address, strchr(host, ':') ? "[%s]:%s" : "%s:%s",
             host, port);
    return true;
}

bool listener_open(Listener *listener, const char *address, bool loopback_only, Error *err) {
    const char *port = split_authority(listener->host, address);
    if (!port || !*port || strtoul(port, nullptr, 10) > UINT16_MAX)
        FAIL(err, ERR_INVALID,
             "--listen must be HOST:PORT with a port from 0 to 65535, such as 127.0.0.1:8080 or "
             "[::1]:8080, not \"%.80s\"",
             address);
    AUTO(freeaddrinfo) struct addrinfo *found = nullptr;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(listener->host, port, &hints, &found);
    if (failure)
        FAIL(err, ERR_INVALID, "--listen: cannot listen on %s: %s", address, gai_strerror(failure));
    const struct addrinfo *chosen = choose_address(found);
    if (loopback_only && !is_loopback(chosen))
        FAIL(err, ERR_INVALID,
             "--no-auth works only on a loopback address, such as 127.0.0.1, not on %s", address);

    AUTO(close) int fd = socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, chosen->ai_addr, chosen->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        if (errno == EADDRINUSE)
            FAIL(err, ERR_CONFLICT,
                 "cannot listen on %s: the port is already in use; choose another with --listen",
                 address);
        FAIL_ERRNO(err, "--listen: cannot listen on %s", address);
    }
    TRY(describe(listener, fd, err));
    listener->fd = take_fd(&fd);
    return true;
}
