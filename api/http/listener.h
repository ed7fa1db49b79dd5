// The listening socket.
#pragma once

#include <netdb.h>

#include "common/memory.h"

typedef struct {
    int fd;                // the caller closes it
    char host[NI_MAXHOST]; // as it was given, without brackets
    char url[NI_MAXHOST + NI_MAXSERV + 16];
} Listener;

// Binds HOST:PORT, where HOST is a name, an IPv4 address or an IPv6 address in brackets.
bool listener_open(Listener *listener, const char *address, bool loopback_only, Error *err);

static inline void auto_listener_close(const Listener *listener) {
    auto_close(&listener->fd);
}

// Whether the value of a Host header names this machine's loopback interface, on any port. No name
// is looked up, because a web page controls what its own name resolves to.
bool listener_is_own_host(const Listener *listener, const char *authority);
