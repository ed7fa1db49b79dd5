// The flags of `serve` that concern the network.
#pragma once

#include "service/options/fields.h"

enum { MIN_CONNECTIONS = 8 };

typedef struct {
    const char *listen; // HOST:PORT; port 0 takes any free one
    bool no_auth, trust_proxy;
    const char *tls_cert, *tls_key, *cors_origins; // or null
    int64_t max_connections, max_user_requests;    // or FIELD_UNSET
    int64_t max_json_bytes, header_seconds, drain_seconds;
} ServerOptions;

extern const Field server_fields[];
