#include "api/http/server.h"

const Field server_fields[] = {
    {FIELD(ServerOptions, listen, FIELD_TEXT), .fallback = "127.0.0.1:8080",
     .help = "HOST:PORT; port 0 takes any free one"},
    {FIELD(ServerOptions, no_auth, FIELD_BOOL),
     .help = "ask for no token; on loopback only, for a machine with one user"},
    {FIELD(ServerOptions, max_json_bytes, FIELD_INTEGER), .fallback = "16777216", .min = 1,
     .max = 0x1p31, .help = "the largest JSON body"},
    {0},
};
