// Undoes the compression of AEDAT 4 packets, each of which is one frame.
#pragma once

#include "service/events/source.h"

enum { AEDAT4_PLAIN, AEDAT4_LZ4, AEDAT4_LZ4_HIGH, AEDAT4_ZSTD, AEDAT4_ZSTD_HIGH };

// It starts zeroed.
typedef struct {
    struct LZ4F_dctx_s *lz4;
    struct ZSTD_DCtx_s *zstd;
} Unpacker;

typedef struct {
    size_t taken, made; // bytes
    bool frame_ended;
    const char *damage; // Null if there is none, and only then does the rest hold
} Unpacked;

// Gets ready for a new frame, whatever became of the last.
bool unpacker_start(Unpacker *unpacker, uint32_t compression, Error *err);
// `packed` is the next of the frame's `packed_left` bytes.
Unpacked unpacker_step(Unpacker *unpacker, uint8_t *out, size_t room, Bytes packed,
                       uint64_t packed_left);
void unpacker_release(Unpacker *unpacker);
