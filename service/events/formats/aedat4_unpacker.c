#include "service/events/formats/aedat4_unpacker.h"

#include <inttypes.h>
#include <lz4frame.h>
#include <zstd.h>

bool unpacker_start(Unpacker *unpacker, uint32_t compression, Error *err) {
    if (compression > AEDAT4_ZSTD_HIGH)
        FAIL(err, ERR_UNREADABLE, "the AEDAT 4 file has the unknown compression %" PRIu32,
             compression);
    if (unpacker->zstd)
        ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
    else if (unpacker->lz4)
        LZ4F_resetDecompressionContext(unpacker->lz4);
    else if (compression >= AEDAT4_ZSTD)
        unpacker->zstd = ZSTD_createDCtx();
    else if (compression >= AEDAT4_LZ4)
        LZ4F_createDecompressionContext(&unpacker->lz4, LZ4F_VERSION);
    if (compression != AEDAT4_PLAIN && !unpacker->zstd && !unpacker->lz4)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

Unpacked unpacker_step(Unpacker *unpacker, uint8_t *out, size_t room, Bytes packed,
                       uint64_t packed_left) {
    if (unpacker->lz4) {
        size_t expected =
            LZ4F_decompress(unpacker->lz4, out, &room, packed.data, &packed.size, nullptr);
        return (Unpacked){packed.size, room, expected == 0,
                          LZ4F_isError(expected) ? LZ4F_getErrorName(expected) : nullptr};
    }
    if (unpacker->zstd) {
        ZSTD_inBuffer input = {packed.data, packed.size, 0};
        ZSTD_outBuffer output = {out, room, 0};
        size_t expected = ZSTD_decompressStream(unpacker->zstd, &output, &input);
        return (Unpacked){input.pos, output.pos, expected == 0,
                          ZSTD_isError(expected) ? ZSTD_getErrorName(expected) : nullptr};
    }
    size_t size = MIN(packed.size, room);
    memcpy(out, packed.data, size);
    return (Unpacked){size, size, size == packed_left, nullptr};
}

void unpacker_release(Unpacker *unpacker) {
    LZ4F_freeDecompressionContext(unpacker->lz4);
    ZSTD_freeDCtx(unpacker->zstd);
}
