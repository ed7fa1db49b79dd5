// Shares out the server's connections. One that carries a request of a known user is busy, and
// counts against that user. Any other is spare, whether it is idle, dribbles its headers or has no
// token: it has a deadline, and makes way for a newcomer. Addresses play no part, because behind a
// proxy all clients have the same one.
#pragma once

#include "api/http/server_options.h"
#include "common/memory.h"

typedef struct Connections Connections;
typedef struct Peer Peer; // one connection

// Raises the process's limit of open files to what the connections need, as far as it may.
Connections *connections_create(const ServerOptions *options, Error *err);
// Once every connection is closed.
void connections_free(Connections *all);
DEFINE_AUTO(Connections, connections_free)

typedef struct {
    size_t limit, busy, spare;
    size_t streams;              // of the busy ones
    uint64_t evicted, timed_out; // since the start
} ConnectionCounts;

ConnectionCounts connections_count(Connections *all);
// The sockets to allow for: more than the limit, since those shut down take a moment to close.
unsigned connections_socket_limit(const Connections *all);

// `fd` must stay open until peer_close(). Null if memory is short.
Peer *peer_open(Connections *all, int fd);
void peer_close(Peer *peer);

// Makes it busy, or fails with ERR_TOO_MANY or ERR_UNAVAILABLE.
bool peer_claim(Peer *peer, const char *user, Error *err);
// Says that a busy one's answer has no end to wait for.
void peer_begin_stream(Peer *peer);
// Makes it spare, with a new deadline.
void peer_release(Peer *peer);
