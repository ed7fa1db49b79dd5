#include "api/http/exchange.h"

#include <gnutls/gnutls.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "api/http/access.h"
#include "api/http/cors.h"
#include "api/http/proxy.h"
#include "api/http/reply.h"
#include "api/http/streams.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    STALL_SECONDS = 600, // within a transfer, which may hang on a slow pipe
    LINGER_SECONDS = 10,
    LINGER_QUIET_MS = 2000,
};

typedef struct {
    Request request;
    Body body;
    Peer *peer;
    const Route *route;       // Null for a preflight, and until it is found
    const BodyReader *reader; // Null if the body is of no use
    double started_seconds;
    bool failed, answering, refused_early;
    Error err;
    // Copies for the log, which leaves out the query: it may hold a secret.
    char method[16], path[256], client[INET6_ADDRSTRLEN];
    const Route *place; // a route of its path, even if it is refused; or null
} Exchange;

// 0 for none. Between requests, the connection's deadline applies instead.
static void set_timeout(const Request *request, unsigned seconds) {
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
}

static bool check_running(const Site *site, Error *err) {
    if (site->stopping)
        FAIL(err, ERR_UNAVAILABLE, "the server is stopping; try again once it is back");
    return true;
}

static bool check_access(const Site *site, Request *request, Error *err) {
    if (!site->options.no_auth)
        return access_check_token(request, err);
    return access_check_local(request, &site->listener, cors_is_listed(site->origins, request),
                              err);
}

// All that can be checked before the body is read.
static bool admit(const Site *site, Exchange *exchange, Error *err) {
    static const Field no_fields[] = {{}};
    Request *request = &exchange->request;
    if (cors_is_preflight(request))
        return cors_answer_preflight(site->origins, request, err);
    TRY(check_running(site, err) && check_access(site, request, err));
    const Route *route = exchange->route = router_find(request, err);
    TRY(route);
    // Under --no-auth a health check has a user too, whose load must not fail it.
    bool counts = *request->caller.user.name && strcmp(route->path, "/healthz") != 0;
    // A stop that began since the first look has not seen this request, and would not wait for it.
    TRY(!counts ||
        (peer_claim(exchange->peer, request->caller.user.name, err) && check_running(site, err)));
    const BodyReader *reader = route->body ? route->body : &ignored_body;
    exchange->reader = counts ? reader : nullptr; // a stranger's body takes no memory
    return reader->begin(request, route->query ? route->query(route->kind) : no_fields, err);
}

static bool run_handler(Exchange *exchange, Error *err) {
    Request *request = &exchange->request;
    const BodyReader *reader = exchange->reader;
    TRY(!reader || !reader->finish || reader->finish(request, err));
    return !exchange->route || exchange->route->handle(request, err);
}

static bool reply_failure(Request *request, Error *problem) {
    return reply_problem(request, problem) &&
           (problem->code != ERR_METHOD || router_add_allow(request, &(Error){}));
}

// The headers that any answer gets.
static bool finish_reply(const Site *site, Exchange *exchange, Error *err) {
    Request *request = &exchange->request;
    const Route *route = exchange->place;
    return (!route || !route->finish_reply || route->finish_reply(request, err)) &&
           (!site->options.trust_proxy || proxy_prefix_location(request, err)) &&
           (!site->stopping || reply_header(request, err, "Connection", "close")) &&
           reply_header(request, err, "X-Request-Id", "%s", request->log_id) &&
           cors_add_headers(site->origins, request, err);
}

static enum MHD_Result answer(const Site *site, Exchange *exchange) {
    Request *request = &exchange->request;
    exchange->answering = true;
    // Setting a timeout after none restarts its clock, so a handler's time does not count as idle.
    set_timeout(request, 0);
    exchange->failed = exchange->failed || !run_handler(exchange, &exchange->err);
    set_timeout(request, STALL_SECONDS);
    body_clear(&exchange->body);
    TRY(!exchange->failed || reply_failure(request, &exchange->err));
    TRY(finish_reply(site, exchange, &(Error){}));
    if (reply_is_stream(request))
        peer_begin_stream(exchange->peer);
    return MHD_queue_response(request->connection, request->status, request->response);
}

static enum MHD_Result on_headers(const Site *site, Exchange *exchange) {
    Request *request = &exchange->request;
    set_timeout(request, STALL_SECONDS);
    peer_release(exchange->peer); // the headers have met their deadline
    exchange->failed = !admit(site, exchange, &exchange->err);
    exchange->place = exchange->route ? exchange->route : router_find_path(request->path);
    // An answer at this point closes the connection, which pays only if it spares us a body.
    exchange->refused_early =
        exchange->failed && (request_declared_bytes(request) > 0 || request_is_chunked(request));
    return exchange->refused_early ? answer(site, exchange) : MHD_YES;
}

// No answer can be sent in the middle of a body, so after a failure the rest is discarded.
static void on_body(Exchange *exchange, const char *data, size_t size) {
    if (exchange->failed || !exchange->reader ||
        exchange->reader->write(&exchange->request, data, size, &exchange->err))
        return;
    exchange->failed = true;
    body_clear(&exchange->body);
}

// As it was sent, unless it holds a secret, which percent signs or the cut could hide from the log.
static void copy_path(Exchange *exchange, const char *path) {
    AUTO(free) char *decoded = strdup(path);
    if (!decoded)
        return;
    MHD_http_unescape(decoded);
    snprintf(exchange->path, sizeof exchange->path, "%s",
             log_mask_secrets(decoded) ? decoded : path);
}

static Exchange *begin(Site *site, struct MHD_Connection *connection, const char *method,
                       const char *path) {
    Peer *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    Exchange *exchange = peer ? NEW(Exchange, &(Error){}) : nullptr;
    TRY(exchange);
    exchange->request = (Request){.connection = connection,
                                  .caller.library = site->library,
                                  .jobs = site->jobs,
                                  .metrics = site->metrics,
                                  .stopping = &site->stopping,
                                  .method = method,
                                  .path = path,
                                  .body = &exchange->body};
    exchange->peer = peer;
    exchange->body.max_json_bytes = site->options.max_json_bytes;
    exchange->body.user = exchange->request.caller.user.name;
    exchange->started_seconds = clock_seconds();
    request_choose_log_id(&exchange->request);
    proxy_client_address(exchange->client, &exchange->request, site->options.trust_proxy);
    snprintf(exchange->method, sizeof exchange->method, "%s", method);
    copy_path(exchange, path);
    return exchange;
}

enum MHD_Result exchange_continue(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *,
                                  const char *data, size_t *size, void **state) {
    Site *site = context;
    Exchange *exchange = *state;
    if (!exchange) {
        TRY(*state = begin(site, connection, method, path));
        return on_headers(site, *state);
    }
    if (*size == 0)
        return exchange->answering ? MHD_NO : answer(site, exchange);
    on_body(exchange, data, *size);
    *size = 0;
    return MHD_YES;
}

// Closing a socket with unread data resets it, and a client that is still sending its body would
// see that in place of our refusal. So we read on for a while (RFC 9112, section 9.6).
static void linger(const Request *request) {
    const union MHD_ConnectionInfo *tls =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    if (tls)
        gnutls_bye(tls->tls_session, GNUTLS_SHUT_WR);
    int fd = request_socket(request);
    shutdown(fd, SHUT_WR);
    struct pollfd client = {.fd = fd, .events = POLLIN};
    char discarded[1 << 15];
    for (double deadline = clock_seconds() + LINGER_SECONDS; clock_seconds() < deadline;)
        if (poll(&client, 1, LINGER_QUIET_MS) <= 0 || read(fd, discarded, sizeof discarded) <= 0)
            return;
}

static void log_exchange(const Exchange *exchange, double seconds, bool whole) {
    const Request *request = &exchange->request;
    const char *user = request->caller.user.name;
    bool our_fault = request->status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    log_entry(our_fault ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO, whole ? "request" : "request cut off",
              json_pack("{ss ss ss* so so so* sf ss* so*}", "request_id", request->log_id, "client",
                        exchange->client, "user", *user ? user : nullptr, "method",
                        log_text(exchange->method), "path", log_text(exchange->path), "status",
                        request->status ? json_integer(request->status) : nullptr, "duration_ms",
                        round(1e6 * seconds) / 1e3, "code",
                        exchange->failed ? error_name(exchange->err.code) : nullptr, "detail",
                        our_fault ? log_text(exchange->err.detail) : nullptr));
}

void exchange_end(void *context, struct MHD_Connection *, void **state,
                  enum MHD_RequestTerminationCode ending) {
    const Site *site = context;
    AUTO(free) Exchange *exchange = TAKE(*state);
    if (!exchange)
        return;
    Request *request = &exchange->request;
    bool whole = ending == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    double seconds = clock_seconds() - exchange->started_seconds;
    body_clear(&exchange->body);
    peer_release(exchange->peer);
    metrics_count_request(site->metrics, exchange->place ? exchange->place->path : "other",
                          router_method_name(exchange->method), request->status, seconds);
    log_exchange(exchange, seconds, whole);
    if (request->response)
        MHD_destroy_response(request->response);
    json_decref(request->options);
    free(request->id);
    set_timeout(request, 0);
    if (whole && exchange->refused_early)
        linger(request);
}
