// Takes each request through libmicrohttpd's calls: one for the headers, one for each piece of the
// body, and one at the end. Each connection has its own thread, so handlers may block.
#include "api/http/server.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "api/http/access.h"
#include "api/http/reply.h"
#include "api/http/router.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    MAX_CONNECTIONS = 1000,
    CONNECTION_BUFFER_BYTES = 1 << 17, // holds the headers, then each piece of a body
    IDLE_SECONDS = 60,                 // between requests
    STALL_SECONDS = 600,               // within a transfer, which may hang on a slow pipe
    LINGER_SECONDS = 10,
    LINGER_QUIET_MS = 2000,
    DRAIN_SECONDS = 5,
};

struct Server {
    Library *library;
    JobCache *jobs;
    ServerOptions options;
    Listener listener;
    struct MHD_Daemon *daemon;
    atomic_bool stopping;
    atomic_int answering; // requests that are in their handler, or sending its answer
};

typedef struct {
    Request request;
    Body body;
    const Route *route;
    const BodyReader *reader;
    double started_seconds;
    bool failed, answering, refused_early;
    Error err;
    char method[16], path[256]; // for the log, which leaves out the query: it may hold a secret
} Exchange;

static void set_timeout(const Request *request, unsigned seconds) {
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
}

static bool check_running(const Server *server, Error *err) {
    if (server->stopping)
        FAIL(err, ERR_UNAVAILABLE, "the server is stopping; try again once it is back");
    return true;
}

// All that can be checked before the body is read.
static bool admit(const Server *server, Exchange *exchange, Error *err) {
    static const Field no_fields[] = {{0}};
    Request *request = &exchange->request;
    TRY(check_running(server, err));
    TRY(server->options.no_auth ? access_check_local(request, &server->listener, false, err)
                                : access_check_token(request, err));
    const Route *route = exchange->route = router_find(request, err);
    TRY(route);
    exchange->reader = route->body ? route->body : &ignored_body;
    return exchange->reader->begin(request, route->query ? route->query(route->kind) : no_fields,
                                   err);
}

static bool run_handler(const Server *server, Exchange *exchange, Error *err) {
    Request *request = &exchange->request;
    TRY(check_running(server, err));
    TRY(!exchange->reader->finish || exchange->reader->finish(request, err));
    return exchange->route->handle(request, err);
}

static enum MHD_Result answer(Server *server, Exchange *exchange) {
    Request *request = &exchange->request;
    Error *err = &exchange->err;
    exchange->answering = true;
    server->answering++;
    // Setting a timeout after none restarts its clock, so a handler's time does not count as idle.
    set_timeout(request, 0);
    exchange->failed = exchange->failed || !run_handler(server, exchange, err);
    set_timeout(request, STALL_SECONDS);
    body_clear(&exchange->body);
    if (exchange->failed && !(reply_problem(request, err) &&
                              (err->code != ERR_METHOD || router_add_allow(request, err))))
        return MHD_NO;
    if (exchange->route && exchange->route->finish_reply)
        TRY(exchange->route->finish_reply(request, &(Error){0}));
    return MHD_queue_response(request->connection, request->status, request->response);
}

static enum MHD_Result on_headers(Server *server, Exchange *exchange) {
    Request *request = &exchange->request;
    set_timeout(request, STALL_SECONDS);
    exchange->failed = !admit(server, exchange, &exchange->err);
    // An answer at this point closes the connection, which pays only if it spares us a body.
    exchange->refused_early =
        exchange->failed && (request_declared_bytes(request) > 0 || request_is_chunked(request));
    return exchange->refused_early ? answer(server, exchange) : MHD_YES;
}

// No answer can be sent in the middle of a body, so after a failure the rest is discarded.
static void on_body(Exchange *exchange, const char *data, size_t size) {
    if (exchange->failed || exchange->reader->write(&exchange->request, data, size, &exchange->err))
        return;
    exchange->failed = true;
    body_clear(&exchange->body);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **state) {
    (void)version;
    Server *server = context;
    Exchange *exchange = *state;
    if (exchange && *size > 0) {
        on_body(exchange, data, *size);
        *size = 0;
        return MHD_YES;
    }
    if (exchange)
        return exchange->answering ? MHD_NO : answer(server, exchange);

    *state = exchange = NEW(Exchange, &(Error){0});
    if (!exchange)
        return MHD_NO;
    exchange->request = (Request){.connection = connection,
                                  .caller.library = server->library,
                                  .jobs = server->jobs,
                                  .stopping = &server->stopping,
                                  .method = method,
                                  .path = path,
                                  .body = &exchange->body};
    exchange->body.max_json_bytes = server->options.max_json_bytes;
    exchange->started_seconds = clock_seconds();
    snprintf(exchange->method, sizeof exchange->method, "%s", method);
    snprintf(exchange->path, sizeof exchange->path, "%s", path);
    return on_headers(server, exchange);
}

// Closing a socket with unread data resets it, and a client that is still sending its body would
// see that in place of our refusal. So we read on for a while (RFC 9112, section 9.6).
static void linger(int fd) {
    shutdown(fd, SHUT_WR);
    struct pollfd client = {.fd = fd, .events = POLLIN};
    char discarded[1 << 15];
    for (double deadline = clock_seconds() + LINGER_SECONDS; clock_seconds() < deadline;)
        if (poll(&client, 1, LINGER_QUIET_MS) <= 0 || read(fd, discarded, sizeof discarded) <= 0)
            return;
}

static void log_exchange(const Exchange *exchange, bool whole) {
    unsigned status = exchange->request.status;
    bool our_fault = status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    double elapsed_us = round(1e6 * (clock_seconds() - exchange->started_seconds));
    log_entry(our_fault ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO, whole ? "request" : "request cut off",
              json_pack("{so so so* sf ss* so*}", "method", log_text(exchange->method), "path",
                        log_text(exchange->path), "status", status ? json_integer(status) : NULL,
                        "duration_ms", elapsed_us / 1e3, "code",
                        exchange->failed ? error_name(exchange->err.code) : NULL, "detail",
                        our_fault ? log_text(exchange->err.detail) : NULL));
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode ending) {
    (void)connection;
    Server *server = context;
    AUTO(free) Exchange *exchange = TAKE(*state);
    if (!exchange)
        return;
    Request *request = &exchange->request;
    bool whole = ending == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    body_clear(&exchange->body);
    log_exchange(exchange, whole);
    if (request->response)
        MHD_destroy_response(request->response);
    json_decref(request->options);
    free(request->id);
    server->answering -= exchange->answering;
    set_timeout(request, IDLE_SECONDS);
    if (whole && exchange->refused_early)
        linger(request_socket(request));
}

// The library's own decoding would let %00 cut a path short and %2F split it. See url_decode().
static size_t keep_encoded(void *context, struct MHD_Connection *connection, char *text) {
    (void)context, (void)connection;
    return strlen(text);
}

Server *server_start(Library *library, Listener *listener, const ServerOptions *options,
                     Error *err) {
    AUTO(free) Server *server = NEW(Server, err);
    TRY(server);
    AUTO(job_cache_free) JobCache *jobs = server->jobs = job_cache_create(err);
    TRY(jobs);
    server->library = library;
    server->options = *options;
    server->listener = *listener;
    listener->fd = -1;
    json_object_seed(0); // before threads race to do it
    // clang-format off
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server,
        MHD_OPTION_LISTEN_SOCKET, server->listener.fd,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BUFFER_BYTES,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_END);
    // clang-format on
    if (!server->daemon)
        FAIL_ERRNO(err, "cannot start the HTTP server");
    server->jobs = TAKE(jobs);
    return TAKE(server);
}

const char *server_url(const Server *server) {
    return server->listener.url;
}

void server_stop(Server *server) {
    if (!server)
        return;
    server->stopping = true;
    AUTO(close) int listening = MHD_quiesce_daemon(server->daemon);
    shutdown(listening, SHUT_RDWR); // new clients are refused at once, not left in the backlog
    library_stop(server->library);
    // MHD_stop_daemon() would drop the answers that are on their way.
    for (double deadline = clock_seconds() + DRAIN_SECONDS;
         server->answering > 0 && clock_seconds() < deadline;)
        poll(NULL, 0, 5);
    MHD_stop_daemon(server->daemon);
    job_cache_free(server->jobs);
    free(server);
}
