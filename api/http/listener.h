// The listening socket.
#pragma once

#include <netdb.h>

#include "common/memory.h"

enum { LISTENER_ADDRESS_SIZE = NI_MAXHOST + NI_MAXSERV + 4 };

typedef struct {
    int fd;                              // the caller closes it
    char host[NI_MAXHOST];               // as it was given, without brackets
    char address[LISTENER_ADDRESS_SIZE]; // HOST:PORT as it is bound, in numbers
} Listener;

// Copies the host of HOST[:PORT] and returns the port's digits, or null if it has another form.
const char *split_authority(char host[NI_MAXHOST], const char *authority);

// Binds HOST:PORT, where HOST is a name, an IPv4 address or an IPv6 address in brackets.
bool listener_open(Listener *listener, const char *address, bool loopback_only, Error *err);

static inline void auto_listener_close(const Listener *listener) {
    auto_close(&listener->fd);
}

// Whether the value of a Host header names this machine's loopback interface, on any port. No name
// is looked up, because a web page controls what its own name resolves to.
bool listener_is_own_host(const Listener *listener, const char *authority);
