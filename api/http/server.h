// The HTTP server.
#pragma once

#include "api/http/listener.h"
#include "service/library/library.h"

typedef struct {
    const char *listen; // HOST:PORT; port 0 takes any free one
    bool no_auth;
    int64_t max_json_bytes;
} ServerOptions;

extern const Field server_fields[];

typedef struct Server Server;

// Takes over the listener's socket.
Server *server_start(Library *library, Listener *listener, const ServerOptions *options,
                     Error *err);
// Such as "http://127.0.0.1:8080", with the port that it really has.
const char *server_url(const Server *server);
// Takes no more connections, stops the library, lets running requests answer, and frees the server.
void server_stop(Server *server);
DEFINE_AUTO(Server, server_stop)
