#include "storage/ids.h"

#include <gnutls/gnutls.h>
#include <stdio.h>
#include <unistd.h>

bool id_generate(char id[ID_SIZE], const char *prefix, Error *err) {
    unsigned char bytes[ID_RANDOM_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        FAIL_ERRNO(err, "cannot make an id");
    size_t used = (size_t)snprintf(id, ID_SIZE, "%s", prefix), room = ID_SIZE - used;
    gnutls_hex_encode(&(gnutls_datum_t){bytes, sizeof bytes}, id + used, &room);
    return true;
}
