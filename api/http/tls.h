// The certificate and the key of a server that speaks HTTPS.
#pragma once

#include <gnutls/gnutls.h>

#include "api/http/server_options.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

// PEM texts that end with a NUL. Their `data` is null for plain HTTP.
typedef struct {
    gnutls_datum_t certificate, key;
} Tls;

// Reads the files that the options name, if any, and checks that they belong together.
bool tls_load(Tls *tls, const ServerOptions *options, Error *err);
void tls_clear(Tls *tls);
