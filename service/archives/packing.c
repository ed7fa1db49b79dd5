#include "service/archives/packing.h"

#include <strings.h>

#include "common/limits.h"

Packing packing_of(Bytes head) {
    static const struct {
        size_t offset;
        const char *signature;
        Packing packing;
    } signatures[] = {
        {0, "\x1f\x8b\x08", PACKING_GZIP},
        {0, "\3757zXZ", PACKING_XZ},
        {0, "\x28\xb5\x2f\xfd", PACKING_ZSTD},
        {0, "\x50\x2a\x4d\x18\x04", PACKING_ZSTD}, // pzstd begins with a frame to skip
        {4, "1AY&SY", PACKING_BZIP2},
        {0, "PK\3\4", PACKING_ZIP},
        {0, EMPTY_ZIP, PACKING_ZIP},
        {0, "7z\xbc\xaf", PACKING_7Z},
        {257, "ustar", PACKING_TAR},
    };
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        size_t at = MIN(signatures[i].offset, head.size);
        if (bytes_start_with((Bytes){head.data + at, head.size - at}, signatures[i].signature))
            return signatures[i].packing;
    }
    return PACKING_NONE;
}

const char *packing_name(Packing packing) {
    static const char *const names[] = {
        [PACKING_NONE] = "file",        [PACKING_GZIP] = "gzip file",
        [PACKING_XZ] = "xz file",       [PACKING_ZSTD] = "zstd file",
        [PACKING_BZIP2] = "bzip2 file", [PACKING_TAR] = "tar archive",
        [PACKING_ZIP] = "zip archive",  [PACKING_7Z] = "7z archive",
    };
    return names[packing];
}

size_t packing_stem_length(const char *name) {
    static const char *const suffixes[] = {".gz", ".xz", ".zst", ".zstd", ".bz2"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < COUNT_OF(suffixes); i++)
        if (strcasecmp(dot, suffixes[i]) == 0)
            return (size_t)(dot - name);
    return strlen(name);
}

bool unpacking_add_bytes(uint64_t *total, uint64_t bytes, Error *err) {
    *total += MIN(bytes, MAX_UNPACKED_BYTES + 1);
    if (*total > MAX_UNPACKED_BYTES)
        FAIL(err, ERR_LIMIT, "the upload unpacks to more than the limit of 1 TiB; split it");
    return true;
}

bool unpacking_add_entry(uint64_t *total, Error *err) {
    if (++*total > MAX_UNPACKED_FILES)
        FAIL(err, ERR_LIMIT,
             "the upload holds more than the limit of a million files or folders; split it");
    return true;
}

bool unpacking_is_over(const Unpacking *unpacking) {
    return MAX(unpacking->declared_bytes, unpacking->unpacked_bytes) > MAX_UNPACKED_BYTES ||
           MAX(unpacking->files, unpacking->folders) > MAX_UNPACKED_FILES;
}
