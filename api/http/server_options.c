#include "api/http/server_options.h"

const Field server_fields[] = {
    {FIELD(ServerOptions, listen, FIELD_TEXT), .fallback = "127.0.0.1:8080",
     .help = "HOST:PORT; port 0 takes any free one"},
    {FIELD(ServerOptions, no_auth, FIELD_BOOL),
     .help = "ask for no token; on loopback only, for a machine with one user"},
    {FIELD(ServerOptions, tls_cert, FIELD_TEXT),
     .help = "serve HTTPS with this PEM file: the certificate, then its chain"},
    {FIELD(ServerOptions, tls_key, FIELD_TEXT), .help = "the PEM file of the certificate's key"},
    {FIELD(ServerOptions, cors_origins, FIELD_TEXT),
     .help = "the origins whose web pages may call the server, with commas between, such as "
             "https://lab.example.org; or * for all"},
    {FIELD(ServerOptions, trust_proxy, FIELD_BOOL),
     .help = "believe X-Forwarded-For, for the log, and X-Forwarded-Prefix, for Location"},
    {FIELD(ServerOptions, max_json_bytes, FIELD_INTEGER), .fallback = "16777216", .min = 1,
     .max = 0x1p31, .help = "the largest JSON body"},
    {FIELD(ServerOptions, max_connections, FIELD_INTEGER), .min = MIN_CONNECTIONS, .max = 100000,
     .help = "open connections; beyond that, idle ones make way (default: 2048, or as many as the "
             "limit of open files allows)"},
    {FIELD(ServerOptions, max_user_requests, FIELD_INTEGER), .min = 1, .max = 100000,
     .help = "requests that each user may have in progress (default: half of the connections)"},
    {FIELD(ServerOptions, header_seconds, FIELD_INTEGER), .fallback = "60", .min = 1, .max = 86400,
     .help = "how long a connection may take to bring its next request's headers"},
    // By default the server is gone within the 10 s that `docker stop` gives it.
    {FIELD(ServerOptions, drain_seconds, FIELD_INTEGER), .fallback = "8", .min = 0, .max = 86400,
     .help = "how long requests in progress may go on after SIGTERM"},
    {},
};
