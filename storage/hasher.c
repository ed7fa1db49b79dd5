#include "storage/hasher.h"

#include <gnutls/crypto.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "common/relay.h"

enum { BUFFER_BYTES = 1 << 18 };

struct Hasher {
    gnutls_hash_hd_t hash;
    Relay *relay;
    size_t unhashed;              // bytes in the relay's buffer
    char sha256[SHA256_HEX_SIZE]; // empty until the hash is finished
    struct {
        int fd;
        uint64_t bytes;
        bool started, failed;
        atomic_bool abandoned;
        pthread_t thread;
        Error failure;
    } file;
};

static bool hash_buffer(void *hash, const void *data, size_t size, Error *err) {
    if (gnutls_hash(hash, data, size) != 0)
        FAIL(err, ERR_INTERNAL, "cannot hash the upload");
    return true;
}

Hasher *hasher_create(Error *err) {
    AUTO(hasher_free) Hasher *hasher = NEW(Hasher, err);
    TRY(hasher);
    if (gnutls_hash_init(&hasher->hash, GNUTLS_DIG_SHA256) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    TRY(hasher->relay = relay_create(hash_buffer, hasher->hash, BUFFER_BYTES, err));
    relay_allow_thread(hasher->relay);
    return TAKE(hasher);
}

bool hasher_add(Hasher *hasher, const void *data, size_t size, Error *err) {
    for (size_t done = 0, n; done < size; done += n) {
        n = MIN(size - done, BUFFER_BYTES - hasher->unhashed);
        memcpy((char *)relay_buffer(hasher->relay) + hasher->unhashed, (const char *)data + done,
               n);
        hasher->unhashed = (hasher->unhashed + n) % BUFFER_BYTES;
        TRY(hasher->unhashed > 0 || relay_send(hasher->relay, BUFFER_BYTES, err));
    }
    return true;
}

static void *hash_file(void *argument) {
    Hasher *hasher = argument;
    auto file = &hasher->file;
    void *buffer = relay_buffer(hasher->relay);
    for (uint64_t at = 0; at < file->bytes && !file->failed && !file->abandoned;
         at += BUFFER_BYTES) {
        size_t size = MIN(file->bytes - at, (uint64_t)BUFFER_BYTES);
        file->failed = !file_read_at(buffer, size, file->fd, at, "the upload", &file->failure) ||
                       !hash_buffer(hasher->hash, buffer, size, &file->failure);
    }
    return nullptr;
}

bool hasher_start_file(Hasher *hasher, int fd, uint64_t bytes, Error *err) {
    hasher->file.fd = fd;
    hasher->file.bytes = bytes;
    hasher->file.started = pthread_create(&hasher->file.thread, nullptr, hash_file, hasher) == 0;
    if (!hasher->file.started)
        FAIL(err, ERR_NO_MEMORY, "cannot start a thread");
    return true;
}

static void await_file(Hasher *hasher) {
    if (hasher->file.started)
        pthread_join(hasher->file.thread, nullptr);
    hasher->file.started = false;
}

bool hasher_finish(Hasher *hasher, char sha256[SHA256_HEX_SIZE], Error *err) {
    await_file(hasher);
    if (hasher->file.failed)
        LEAVE_AFTER(*err = hasher->file.failure);
    if (!hasher->sha256[0]) {
        TRY(relay_send(hasher->relay, hasher->unhashed, err) && relay_drain(hasher->relay, err));
        unsigned char digest[32];
        gnutls_hash_output(hasher->hash, digest);
        sha256_to_hex(hasher->sha256, digest);
    }
    memcpy(sha256, hasher->sha256, SHA256_HEX_SIZE);
    return true;
}

void hasher_free(Hasher *hasher) {
    if (!hasher)
        return;
    hasher->file.abandoned = true;
    await_file(hasher);
    relay_free(hasher->relay);
    if (hasher->hash)
        gnutls_hash_deinit(hasher->hash, nullptr);
    free(hasher);
}
