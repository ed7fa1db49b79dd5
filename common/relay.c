#include "common/relay.h"

#include <stdint.h>

#include "common/lock.h"

enum {
    RING = 8,
    // Waking a thread costs a good part of a buffer's time, so each side sleeps for this many.
    BURST = RING / 2,
    SENDS_BEFORE_THREAD = 8,
    STACK_BYTES = 1 << 18, // counts towards a process's memory limit
};

struct Relay {
    RelayConsume *consume;
    void *context;
    size_t buffer_bytes, direct_sends;
    bool may_thread, has_thread;
    pthread_t thread;
    struct {
        void *data;
        size_t size;
    } ring[RING];
    pthread_mutex_t lock; // guards all below
    pthread_cond_t changed;
    uint64_t sent, consumed;
    bool closing, failed;
    Error failure;
};

Relay *relay_create(RelayConsume *consume, void *context, size_t buffer_bytes, Error *err) {
    AUTO(relay_free) Relay *relay = NEW(Relay, err);
    TRY(relay);
    *relay = (Relay){consume, context, buffer_bytes, .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    TRY(relay->ring[0].data = allocate(1, buffer_bytes, err));
    return TAKE(relay);
}

void relay_allow_thread(Relay *relay) {
    relay->may_thread = true;
}

void *relay_buffer(const Relay *relay) {
    return relay->ring[relay->sent % RING].data;
}

static void *consume_all(void *argument) {
    Relay *relay = argument;
    LOCKED(&relay->lock);
    while (!relay->closing && !relay->failed) {
        if (relay->consumed == relay->sent) {
            pthread_cond_wait(&relay->changed, &relay->lock);
            continue;
        }
        auto buffer = relay->ring[relay->consumed % RING];
        pthread_mutex_unlock(&relay->lock);
        bool passed = relay->consume(relay->context, buffer.data, buffer.size, &relay->failure);
        pthread_mutex_lock(&relay->lock);
        relay->failed = !passed;
        uint64_t waiting = relay->sent - ++relay->consumed;
        if (waiting == BURST || waiting == 0 || !passed)
            pthread_cond_broadcast(&relay->changed);
    }
    return nullptr;
}

// Where the system has no thread to give, the caller's goes on as before.
static bool start_thread(Relay *relay, Error *err) {
    for (size_t i = 1; i < RING; i++)
        TRY(relay->ring[i].data = allocate(1, relay->buffer_bytes, err));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    relay->has_thread = pthread_create(&relay->thread, &attributes, consume_all, relay) == 0;
    pthread_attr_destroy(&attributes);
    return true;
}

// Holds the lock on entry and on return.
static bool wait_until(Relay *relay, uint64_t most_waiting, Error *err) {
    while (!relay->failed && relay->sent - relay->consumed > most_waiting)
        pthread_cond_wait(&relay->changed, &relay->lock);
    if (relay->failed)
        *err = relay->failure;
    return !relay->failed;
}

bool relay_send(Relay *relay, size_t size, Error *err) {
    if (!relay->has_thread) {
        TRY(relay->consume(relay->context, relay_buffer(relay), size, err));
        relay->direct_sends += relay->may_thread && size == relay->buffer_bytes;
        if (!relay->may_thread || relay->direct_sends < SENDS_BEFORE_THREAD)
            return true;
        relay->may_thread = false;
        return start_thread(relay, err);
    }
    LOCKED(&relay->lock);
    relay->ring[relay->sent++ % RING].size = size;
    if (relay->sent - relay->consumed == BURST)
        pthread_cond_broadcast(&relay->changed);
    return wait_until(relay, RING - 1, err);
}

bool relay_drain(Relay *relay, Error *err) {
    LOCKED(&relay->lock);
    pthread_cond_broadcast(&relay->changed);
    return wait_until(relay, 0, err);
}

static void close_ring(Relay *relay) {
    LOCKED(&relay->lock);
    relay->closing = true;
    pthread_cond_broadcast(&relay->changed);
}

void relay_free(Relay *relay) {
    if (!relay)
        return;
    if (relay->has_thread) {
        close_ring(relay);
        pthread_join(relay->thread, nullptr);
    }
    for (size_t i = 0; i < RING; i++)
        free(relay->ring[i].data);
    free(relay);
}
