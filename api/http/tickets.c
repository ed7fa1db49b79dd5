// A ticket is TOKEN_ID.EXPIRY.LENGTH.SIGNATURE, signed together with the first LENGTH bytes of the
// path. The key lives only in memory, so nothing that is stored can make one.
#include "api/http/tickets.h"

#include <gnutls/crypto.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "api/http/reply.h"
#include "api/http/router.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/text.h"

#define PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

static unsigned char key[32];
static bool has_key;

static void make_key() {
    has_key = getentropy(key, sizeof key) == 0;
}

static char *write_ticket(const char *token_id, long long expiry_s, const char *path, int length,
                          Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    AUTO(free) char *claim = text_format(err, "%s %lld %.*s", token_id, expiry_s, length, path);
    TRY(claim);
    unsigned char digest[32];
    if (!has_key ||
        gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, sizeof key, claim, strlen(claim), digest))
        FAIL(err, ERR_INTERNAL, "cannot sign a ticket");
    char signature[SHA256_HEX_SIZE];
    sha256_to_hex(signature, digest);
    return text_format(err, "%s.%lld.%d.%s", token_id, expiry_s, length, signature);
}

bool ticket_check(Request *request, const char *ticket, Error *err) {
    const char *path = request->path;
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        FAIL(err, ERR_UNAUTHORIZED, "a ticket is only for reading; send a token");
    char token_id[sizeof request->caller.user.token_id], *at = strchrnul(ticket, '.');
    snprintf(token_id, sizeof token_id, "%.*s", (int)(at - ticket), ticket);
    long long expiry_s = strtoll(at + (*at == '.'), &at, 10);
    size_t length = strtoul(at + (*at == '.'), nullptr, 10);
    length = MIN(length, strlen(path));
    AUTO(free) char *genuine = write_ticket(token_id, expiry_s, path, (int)length, err);
    TRY(genuine);
    if (strlen(ticket) != strlen(genuine) || gnutls_memcmp(ticket, genuine, strlen(genuine)) != 0 ||
        (path[length] && path[length] != '/'))
        FAIL(err, ERR_UNAUTHORIZED,
             "the ticket is not for this path, or the server has restarted; get a new one from "
             "POST /v1/tickets");
    if (time(nullptr) > expiry_s)
        FAIL(err, ERR_UNAUTHORIZED, "the ticket has expired; get a new one from POST /v1/tickets");
    return library_authenticate_id(&request->caller, token_id, err);
}

typedef struct {
    const char *path;
    int64_t seconds;
} TicketOptions;

static const Field ticket_fields[] = {
    {FIELD(TicketOptions, path, FIELD_TEXT), .max = 1024},
    {FIELD(TicketOptions, seconds, FIELD_INTEGER), .fallback = "600", .min = 1, .max = 3600},
    {},
};

// Passes if the path lies within one object that the caller can see, or is the stream of all.
static bool check_scope(const Request *request, const char *path, size_t length, Error *err) {
    static const char all_events[] = "/v1/events";
    if (length == strlen(all_events) && strncmp(path, all_events, length) == 0)
        return true;
    for (Kind kind = 0; kind < KIND_COUNT && strspn(path, PATH_CHARACTERS) == length; kind++) {
        char head[32];
        size_t head_length = (size_t)snprintf(head, sizeof head, "/v1/%ss/", kind_noun(kind));
        if (strncmp(path, head, head_length) != 0)
            continue;
        const char *start = path + head_length;
        AUTO(free) char *id = text_format(err, "%.*s", (int)strcspn(start, "/?"), start);
        json_auto_t *object = id ? library_get(&request->caller, kind, id, err) : nullptr;
        return object != nullptr;
    }
    FAIL(err, ERR_INVALID,
         "\"path\" must be that of one object or stream, such as /v1/artifacts/art_.../content");
}

static bool issue_ticket(Request *request, Error *err) {
    TicketOptions options = {};
    json_auto_t *parsed = fields_parse(&options, ticket_fields, request->body->json, err);
    TRY(parsed);
    const char *path = options.path ? options.path : "";
    size_t length = strcspn(path, "?");
    TRY(check_scope(request, path, length, err));
    AUTO(free) char *ticket =
        write_ticket(request->caller.user.token_id, time(nullptr) + options.seconds, path,
                     (int)length - (path[length - 1] == '/'), err);
    TRY(ticket);
    char expiry[TIMESTAMP_SIZE];
    json_t *answer = json_pack("{ss ss+++ ss}", "ticket", ticket, "url", path,
                               path[length] ? "&" : "?", TICKET_PARAMETER "=", ticket, "expires_at",
                               clock_timestamp_in(expiry, options.seconds));
    return reply_json(request, MHD_HTTP_CREATED, json_made(answer, err), err);
}

const Route ticket_routes[] = {{POST, "/v1/tickets", issue_ticket, .body = &json_body}, {}};
