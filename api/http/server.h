// The HTTP server.
#pragma once

#include "api/http/listener.h"
#include "api/http/server_options.h"
#include "service/library/library.h"

typedef struct Server Server;

// Finds the faults in the certificate and the origins that server_start() would.
bool server_check_options(const ServerOptions *options, Error *err);
// Takes over the listener's socket.
Server *server_start(Library *library, Listener *listener, const ServerOptions *options,
                     Error *err);
// Such as "http://127.0.0.1:8080", with the port that it really has.
const char *server_url(const Server *server);
// Takes no more requests, gives those in progress their time, stops the library, and frees the
// server.
void server_stop(Server *server);
DEFINE_AUTO(Server, server_stop)
