#include "service/events/formats/hdf5_filters.h"

#include <blosc.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>

#include "service/events/formats/ecf.h"
#include "service/events/source.h"

enum {
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_ZSTD = 32015,
    FILTER_ECF = 0x8ECF
};
enum { SLACK_BYTES = 64 }; // for a checksum or a header that another filter put into the chunk

static thread_local struct {
    size_t chunk_bytes;
    bool may_be_smaller;
} expected;

// Each returns how many bytes it wrote, or 0 for a damaged chunk.
typedef size_t Decoder(uint8_t *out, size_t room, const uint8_t *in, size_t size);

static size_t decode_lzf(uint8_t *out, size_t room, const uint8_t *in, size_t size) {
    return lzf_decompress(in, (unsigned)size, out, (unsigned)room);
}

static size_t decode_blosc(uint8_t *out, size_t room, const uint8_t *in, size_t size) {
    size_t declared;
    if (blosc_cbuffer_validate(in, size, &declared) != 0)
        return 0;
    int written = blosc_decompress_ctx(in, out, room, 1);
    return (size_t)MAX(written, 0);
}

static size_t decode_zstd(uint8_t *out, size_t room, const uint8_t *in, size_t size) {
    size_t written = ZSTD_decompress(out, room, in, size);
    return ZSTD_isError(written) ? 0 : written;
}

// Big-endian: the whole size in 8 bytes and a block's in 4, then each block after its stored size.
static size_t decode_lz4(uint8_t *out, size_t room, const uint8_t *in, size_t size) {
    if (size < 12)
        return 0;
    size_t total = __builtin_bswap64(LOAD(uint64_t, in));
    size_t block = __builtin_bswap32(LOAD(uint32_t, in + 8));
    if (total > room || block == 0)
        return 0;
    for (size_t done = 0, at = 12; done < total; done += block) {
        if (size - at < 4)
            return 0;
        size_t stored = __builtin_bswap32(LOAD(uint32_t, in + at));
        at += 4;
        block = MIN(block, total - done);
        if (stored > size - at)
            return 0;
        if (stored == block)
            memcpy(out + done, in + at, block);
        else if (LZ4_decompress_safe((const char *)in + at, (char *)out + done, (int)stored,
                                     (int)block) != (int)block)
            return 0;
        at += stored;
    }
    return total;
}

// Prophesee's last chunk holds only the events that there are. The rest gets a polarity that is
// refused, should the dataset's length reach into it.
static size_t decode_ecf(uint8_t *out, size_t, const uint8_t *in, size_t size) {
    EcfEvent *events = (EcfEvent *)out;
    size_t count, capacity = expected.chunk_bytes / sizeof *events;
    if (!ecf_decode(events, &count, capacity, in, size))
        return 0;
    while (count < capacity)
        events[count++] = (EcfEvent){.p = INT16_MAX};
    return capacity * sizeof *events;
}

static size_t run(Decoder *decode, size_t size, size_t *buffer_bytes, void **buffer) {
    size_t room = expected.chunk_bytes + SLACK_BYTES;
    uint8_t *out = size && size <= INT32_MAX ? H5allocate_memory(room, false) : nullptr;
    size_t written = out ? decode(out, room, *buffer, size) : 0;
    if (written == 0 || (written < expected.chunk_bytes && !expected.may_be_smaller)) {
        H5free_memory(out);
        return 0;
    }
    memset(out + written, 0, room - written);
    H5free_memory(*buffer);
    *buffer = out;
    *buffer_bytes = room;
    return written;
}

#define FILTERS(X)                                                                                 \
    X(FILTER_LZF, lzf)                                                                             \
    X(FILTER_BLOSC, blosc) X(FILTER_LZ4, lz4) X(FILTER_ZSTD, zstd) X(FILTER_ECF, ecf)

#define DEFINE_FILTER(id, codec)                                                                   \
    static size_t filter_##codec(unsigned, size_t, const unsigned[], size_t size,                  \
                                 size_t *buffer_bytes, void **buffer) {                            \
        return run(decode_##codec, size, buffer_bytes, buffer);                                    \
    }
FILTERS(DEFINE_FILTER)

void hdf5_filters_register() {
#define CLASS(id, codec)                                                                           \
    {H5Z_CLASS_T_VERS, id, false, true, #codec, nullptr, nullptr, filter_##codec},
    static const H5Z_class2_t classes[] = {FILTERS(CLASS)};
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        H5Zregister(&classes[i]);
}

bool hdf5_filters_check(hid_t creation, Error *err) {
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t id = H5Pget_filter2(creation, (unsigned)i, nullptr, nullptr, nullptr,
                                         sizeof name, name, nullptr);
        if (H5Zfilter_avail(id) <= 0)
            FAIL(err, ERR_UNREADABLE,
                 "it needs HDF5 filter %d (%.*s), which we lack; save it with gzip, LZF, Blosc, "
                 "LZ4 or zstd",
                 id, *name ? (int)strcspn(name, ";") : (int)sizeof name, *name ? name : "unnamed");
    }
    return true;
}

void hdf5_filters_expect(hid_t creation, size_t chunk_bytes) {
    expected.chunk_bytes = chunk_bytes;
    expected.may_be_smaller = false;
    // Of the filters that can run before a compressor, only these two keep the chunk whole.
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        H5Z_filter_t id =
            H5Pget_filter2(creation, (unsigned)i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
        if (id >= H5Z_FILTER_RESERVED)
            break;
        expected.may_be_smaller |= id != H5Z_FILTER_SHUFFLE && id != H5Z_FILTER_FLETCHER32;
    }
}
