#include "api/http/tls.h"

#include <gnutls/x509.h>
#include <string.h>

#include "common/memory.h"

DEFINE_AUTO(struct gnutls_x509_crt_int, gnutls_x509_crt_deinit)
DEFINE_AUTO(struct gnutls_x509_privkey_int, gnutls_x509_privkey_deinit)
DEFINE_AUTO(struct gnutls_certificate_credentials_st, gnutls_certificate_free_credentials)

static bool load(gnutls_datum_t *text, const char *flag, const char *path, Error *err) {
    if (gnutls_load_file(path, text) < 0)
        FAIL_ERRNO(err, "%s: cannot read %.300s", flag, path);
    return true;
}

static bool is_certificate(const gnutls_datum_t *text) {
    AUTO(gnutls_x509_crt_deinit) gnutls_x509_crt_t certificate = nullptr;
    return gnutls_x509_crt_init(&certificate) == 0 &&
           gnutls_x509_crt_import(certificate, text, GNUTLS_X509_FMT_PEM) == 0;
}

static bool is_key(const gnutls_datum_t *text) {
    AUTO(gnutls_x509_privkey_deinit) gnutls_x509_privkey_t key = nullptr;
    return gnutls_x509_privkey_init(&key) == 0 &&
           gnutls_x509_privkey_import2(key, text, GNUTLS_X509_FMT_PEM, nullptr, 0) == 0;
}

// libmicrohttpd would find the same faults, but not tell which.
static bool check_pair(const Tls *tls, const ServerOptions *options, Error *err) {
    if (!is_certificate(&tls->certificate))
        FAIL(err, ERR_UNREADABLE, "--tls-cert: %.300s holds no certificate in PEM form",
             options->tls_cert);
    if (!is_key(&tls->key))
        FAIL(err, ERR_UNREADABLE,
             "--tls-key: %.300s holds no private key in PEM form, or one that needs a passphrase",
             options->tls_key);
    AUTO(gnutls_certificate_free_credentials) gnutls_certificate_credentials_t pair = nullptr;
    int failure = gnutls_certificate_allocate_credentials(&pair)
                      ?: gnutls_certificate_set_x509_key_mem(pair, &tls->certificate, &tls->key,
                                                             GNUTLS_X509_FMT_PEM);
    if (failure < 0)
        FAIL(err, ERR_UNREADABLE, "--tls-key %.250s does not go with --tls-cert %.250s: %s",
             options->tls_key, options->tls_cert, gnutls_strerror(failure));
    return true;
}

bool tls_load(Tls *tls, const ServerOptions *options, Error *err) {
    if (!options->tls_cert != !options->tls_key)
        FAIL(err, ERR_INVALID, "--tls-cert and --tls-key go together; give both or neither");
    return !options->tls_cert ||
           (load(&tls->certificate, "--tls-cert", options->tls_cert, err) &&
            load(&tls->key, "--tls-key", options->tls_key, err) && check_pair(tls, options, err));
}

void tls_clear(Tls *tls) {
    if (tls->key.data)
        explicit_bzero(tls->key.data, tls->key.size);
    gnutls_free(tls->key.data);
    gnutls_free(tls->certificate.data);
}
