#include "api/http/connections.h"

#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/lock.h"
#include "common/log.h"

enum {
    DEFAULT_CONNECTIONS = 2048,
    FILES_PER_CONNECTION =
        4,             // its socket, an upload, a reader's pipe, and a socket that is closing
    OTHER_FILES = 128, // the database, the workers' pipes and the standard streams
    CLOSING_SOCKETS = 32,
    MODEST_SHARE = 128, // a user with less than 1/128 of the connections may use the last quarter
};

struct Peer {
    Connections *all;
    int fd;
    enum { SPARE, BUSY, SHUT } state;
    double deadline_seconds; // while spare
    TAILQ_ENTRY(Peer) queue; // while spare
    json_t *user_requests;   // while busy: its user's count
    bool streams;            // while busy
};

struct Connections {
    size_t user_limit;
    double header_seconds;
    pthread_t watchdog;
    bool watching;

    pthread_mutex_t mutex; // guards the rest, and every Peer
    pthread_cond_t ending;
    bool ended;
    ConnectionCounts counts;
    TAILQ_HEAD(, Peer) spare; // the earliest deadline first
    json_t *requests_by_user;
};

static void leave_state(Peer *peer) {
    Connections *all = peer->all;
    if (peer->state == SPARE) {
        TAILQ_REMOVE(&all->spare, peer, queue);
        all->counts.spare--;
    } else if (peer->state == BUSY) {
        json_t *requests = peer->user_requests;
        json_integer_set(requests, json_integer_value(requests) - 1);
        all->counts.busy--;
        all->counts.streams -= peer->streams;
        peer->streams = false;
    }
}

static void become_spare(Peer *peer) {
    Connections *all = peer->all;
    peer->state = SPARE;
    peer->deadline_seconds = clock_seconds() + all->header_seconds;
    TAILQ_INSERT_TAIL(&all->spare, peer, queue);
    all->counts.spare++;
}

// The connection's own thread sees the end of the stream, and closes it.
static void shut_oldest(Connections *all) {
    Peer *oldest = TAILQ_FIRST(&all->spare);
    leave_state(oldest);
    oldest->state = SHUT;
    shutdown(oldest->fd, SHUT_RDWR);
}

// The library's own timeout starts anew with every byte, so it never ends a dribble.
static void *watch_deadlines(void *context) {
    Connections *all = context;
    LOCKED(&all->mutex);
    while (!all->ended) {
        const Peer *oldest = TAILQ_FIRST(&all->spare);
        double now = clock_seconds();
        double next = oldest ? oldest->deadline_seconds : now + all->header_seconds;
        if (next <= now) {
            shut_oldest(all);
            all->counts.timed_out++;
        } else {
            struct timespec until = {.tv_sec = (time_t)next + 1};
            pthread_cond_clockwait(&all->ending, &all->mutex, CLOCK_MONOTONIC, &until);
        }
    }
    return nullptr;
}

// A number that was asked for is kept or refused; the default shrinks to what the system allows.
static bool fit_limit(size_t *limit, int64_t asked, Error *err) {
    rlim_t wanted = asked == FIELD_UNSET ? DEFAULT_CONNECTIONS : (rlim_t)asked;
    rlim_t needed = OTHER_FILES + FILES_PER_CONNECTION * wanted;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        FAIL_ERRNO(err, "cannot read the limit of open files");
    files.rlim_cur = MAX(files.rlim_cur, MIN(needed, files.rlim_max));
    if (setrlimit(RLIMIT_NOFILE, &files) != 0)
        FAIL_ERRNO(err, "cannot raise the limit of open files");
    rlim_t room = (MAX(files.rlim_cur, OTHER_FILES) - OTHER_FILES) / FILES_PER_CONNECTION;
    if (room < (asked == FIELD_UNSET ? MIN_CONNECTIONS : wanted))
        FAIL(err, ERR_LIMIT,
             "--max-connections %ju needs %ju open files, and the system allows %ju; raise that "
             "limit (ulimit -Hn, or LimitNOFILE for systemd)",
             (uintmax_t)wanted, (uintmax_t)needed, (uintmax_t)files.rlim_cur);
    *limit = MIN(wanted, room);
    if (*limit < wanted)
        log_entry(LOG_LEVEL_WARNING, "the limit of open files allows fewer connections than usual",
                  json_pack("{sI}", "max_connections", (json_int_t)*limit));
    return true;
}

Connections *connections_create(const ServerOptions *options, Error *err) {
    AUTO(connections_free) Connections *all = NEW(Connections, err);
    TRY(all);
    pthread_mutex_init(&all->mutex, nullptr);
    pthread_cond_init(&all->ending, nullptr);
    TAILQ_INIT(&all->spare);
    TRY(all->requests_by_user = json_made(json_object(), err));
    TRY(fit_limit(&all->counts.limit, options->max_connections, err));
    all->user_limit = options->max_user_requests == FIELD_UNSET
                          ? all->counts.limit / 2
                          : (size_t)options->max_user_requests;
    all->header_seconds = (double)options->header_seconds;
    if (!(all->watching = pthread_create(&all->watchdog, nullptr, watch_deadlines, all) == 0))
        FAIL(err, ERR_NO_MEMORY, "cannot start a thread");
    return TAKE(all);
}

static void end_watch(Connections *all) {
    LOCKED(&all->mutex);
    all->ended = true;
    pthread_cond_signal(&all->ending);
}

void connections_free(Connections *all) {
    if (!all)
        return;
    end_watch(all);
    if (all->watching)
        pthread_join(all->watchdog, nullptr);
    json_decref(all->requests_by_user);
    free(all);
}

ConnectionCounts connections_count(Connections *all) {
    LOCKED(&all->mutex);
    return all->counts;
}

unsigned connections_socket_limit(const Connections *all) {
    return (unsigned)(2 * all->counts.limit + CLOSING_SOCKETS);
}

Peer *peer_open(Connections *all, int fd) {
    Peer *peer = NEW(Peer, &(Error){});
    TRY(peer);
    *peer = (Peer){.all = all, .fd = fd};
    LOCKED(&all->mutex);
    while (all->counts.spare > 0 && all->counts.spare + all->counts.busy >= all->counts.limit) {
        shut_oldest(all);
        all->counts.evicted++;
    }
    become_spare(peer);
    return peer;
}

void peer_close(Peer *peer) {
    if (!peer)
        return;
    LOCKED(&peer->all->mutex);
    leave_state(peer);
    free(peer);
}

// The last quarter of the connections is kept for users who hold few, so that several greedy ones
// together cannot fill the server either.
static bool check_share(const Connections *all, size_t held, Error *err) {
    size_t limit = all->counts.limit, busy = all->counts.busy;
    if (held >= all->user_limit)
        FAIL(err, ERR_TOO_MANY,
             "you have %zu requests in progress, the most for one user (--max-user-requests); "
             "try again when one has ended",
             held);
    if (busy >= limit - limit / 4 && held * MODEST_SHARE >= limit)
        FAIL(err, ERR_TOO_MANY,
             "the server is nearly full (--max-connections), and you have %zu requests in "
             "progress; try again when one has ended",
             held);
    if (busy >= limit)
        FAIL(err, ERR_UNAVAILABLE, "the server is full (--max-connections); try again shortly");
    return true;
}

bool peer_claim(Peer *peer, const char *user, Error *err) {
    Connections *all = peer->all;
    LOCKED(&all->mutex);
    if (peer->state == SHUT)
        FAIL(err, ERR_UNAVAILABLE, "the connection was closed before its request had arrived");
    if (!json_object_get(all->requests_by_user, user))
        json_object_set_new_nocheck(all->requests_by_user, user, json_integer(0));
    json_t *requests = json_made(json_object_get(all->requests_by_user, user), err);
    TRY(requests && check_share(all, (size_t)json_integer_value(requests), err));
    leave_state(peer);
    peer->state = BUSY;
    peer->user_requests = requests;
    json_integer_set(requests, json_integer_value(requests) + 1);
    all->counts.busy++;
    return true;
}

void peer_begin_stream(Peer *peer) {
    LOCKED(&peer->all->mutex);
    peer->streams = peer->state == BUSY;
    peer->all->counts.streams += peer->streams;
}

void peer_release(Peer *peer) {
    LOCKED(&peer->all->mutex);
    if (peer->state == SHUT)
        return;
    leave_state(peer);
    become_spare(peer);
}
