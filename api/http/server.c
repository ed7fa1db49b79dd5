// Starts and stops libmicrohttpd. Each connection has its own thread, so handlers may block.
#include "api/http/server.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "api/http/cors.h"
#include "api/http/exchange.h"
#include "api/http/tls.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    CONNECTION_BUFFER_BYTES = 1 << 17, // holds the headers, then each piece of a body
    LAST_ANSWERS_SECONDS = 1,          // for the 503s of the imports that the stop has ended
};

struct Server {
    Site site;
    Tls tls;
    struct MHD_Daemon *daemon;
    char url[sizeof "https://" + LISTENER_ADDRESS_SIZE];
};

static void on_connection(void *context, struct MHD_Connection *connection, void **peer,
                          enum MHD_ConnectionNotificationCode event) {
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *peer = peer_open(
            context,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        peer_close(TAKE(*peer));
}

// The library's own decoding would let %00 cut a path short and %2F split it. See url_decode().
static size_t keep_encoded(void *, struct MHD_Connection *, char *text) {
    return strlen(text);
}

static bool start_daemon(Server *server, Error *err) {
    Site *site = &server->site;
    bool secure = server->tls.key.data;
    struct MHD_OptionItem https[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->tls.certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->tls.key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, nullptr},
    };
    json_object_seed(0); // before threads race to do it
    // clang-format off
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
            (secure ? MHD_USE_TLS : 0),
        0, nullptr, nullptr, exchange_continue, site,
        MHD_OPTION_LISTEN_SOCKET, site->listener.fd,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, site->connections,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_end, site,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, nullptr,
        MHD_OPTION_CONNECTION_LIMIT, connections_socket_limit(site->connections),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BUFFER_BYTES,
        MHD_OPTION_ARRAY, secure ? https : &https[COUNT_OF(https) - 1],
        MHD_OPTION_END);
    // clang-format on
    if (!server->daemon)
        FAIL_ERRNO(err, "cannot start the HTTP server");
    snprintf(server->url, sizeof server->url, "%s://%s", secure ? "https" : "http",
             site->listener.address);
    return true;
}

bool server_check_options(const ServerOptions *options, Error *err) {
    Tls tls = {};
    json_auto_t *origins =
        tls_load(&tls, options, err) ? cors_parse_origins(options, err) : nullptr;
    tls_clear(&tls);
    return origins;
}

Server *server_start(Library *library, Listener *listener, const ServerOptions *options,
                     Error *err) {
    AUTO(server_stop) Server *server = NEW(Server, err);
    TRY(server);
    Site *site = &server->site;
    *site = (Site){.library = library, .options = *options, .listener = *listener};
    TRY(tls_load(&server->tls, options, err));
    TRY(site->origins = cors_parse_origins(options, err));
    TRY(site->jobs = job_cache_create(err));
    TRY(site->connections = connections_create(options, err));
    TRY(site->metrics = metrics_create(site->connections, err));
    listener->fd = -1;
    TRY(start_daemon(server, err));
    return TAKE(server);
}

const char *server_url(const Server *server) {
    return server->url;
}

static size_t count_requests(const Site *site, bool with_streams) {
    ConnectionCounts counts = connections_count(site->connections);
    return counts.busy - (with_streams ? 0 : counts.streams);
}

// Returns how many are still in progress after that time.
static size_t await_requests(const Site *site, int64_t seconds, bool with_streams) {
    double deadline = clock_seconds() + (double)seconds;
    size_t left;
    while ((left = count_requests(site, with_streams)) > 0 && clock_seconds() < deadline)
        poll(nullptr, 0, 5);
    return left;
}

// MHD_stop_daemon() alone would drop the answers that are on their way.
static void drain(Server *server) {
    Site *site = &server->site;
    site->stopping = true;
    AUTO(close) int listening = MHD_quiesce_daemon(server->daemon);
    shutdown(listening, SHUT_RDWR); // new clients are refused at once, not left in the backlog
    library_drain(site->library);
    // That has ended every stream, but for those whose clients do not read.
    size_t left = await_requests(site, site->options.drain_seconds, false);
    if (left > 0)
        log_entry(LOG_LEVEL_WARNING, "ending the requests that outlasted --drain-seconds",
                  json_pack("{sI}", "requests", (json_int_t)left));
    library_stop(site->library);
    await_requests(site, LAST_ANSWERS_SECONDS, true);
    MHD_stop_daemon(server->daemon);
}

void server_stop(Server *server) {
    if (!server)
        return;
    if (server->daemon)
        drain(server);
    metrics_free(server->site.metrics);
    connections_free(server->site.connections);
    job_cache_free(server->site.jobs);
    json_decref(server->site.origins);
    tls_clear(&server->tls);
    free(server);
}
