// jAER's AEDAT 2.0 and 1.0: a header, then big-endian records of an address (32 or 16 bits) and a
// 32-bit time. jAER mirrors x and draws y upwards, so both are turned here.
#include <inttypes.h>

#include "service/events/formats.h"
#include "service/events/formats/aedat_header.h"
#include "service/events/formats/records.h"

enum { DVS128_SIDE = 128, TIME_BYTES = 4 };

// What an address's bits mean. One with a `sample` or `special` bit is not an event.
typedef struct {
    const char *name;
    uint32_t sample, special, unused;
    uint32_t x_shift, x_mask, y_shift, y_mask, on_shift, on_flip;
} Layout;

static const Layout dvs128 = {.name = "DVS128",
                              .special = 1U << 31 | 1 << 15,
                              .unused = 0x7fff0000,
                              .x_shift = 1,
                              .x_mask = 0x7f,
                              .y_shift = 8,
                              .y_mask = 0x7f,
                              .on_flip = 1};
static const Layout davis = {.name = "DAVIS",
                             .sample = 1U << 31,
                             .special = 1 << 10,
                             .unused = 0x3ff,
                             .x_shift = 12,
                             .x_mask = 0x3ff,
                             .y_shift = 22,
                             .y_mask = 0x1ff,
                             .on_shift = 11};

typedef struct {
    const Layout *layout;
    size_t address_bytes;
    uint32_t width, height;
    int64_t t_us;
    uint64_t events, specials, misfits;
} Decoder;

static inline uint32_t address_at(const uint8_t *record, size_t address_bytes) {
    return __builtin_bswap32(LOAD(uint32_t, record)) >> (32 - 8 * address_bytes);
}

// Inlined once for each layout, whose fields then are constants.
INLINE size_t decode_as(const Layout *layout, Decoder *decoder, Event *events,
                        const uint8_t *record, size_t count) {
    Decoder d = *decoder;
    size_t n = 0;
    for (; count-- > 0; record += d.address_bytes + TIME_BYTES) {
        uint32_t address = address_at(record, d.address_bytes);
        if (address & (layout->sample | layout->special | layout->unused)) {
            if (!(address & layout->sample))
                ++*(address & layout->special ? &decoder->specials : &decoder->misfits);
            continue;
        }
        d.t_us =
            counter_unwrap32(d.t_us, __builtin_bswap32(LOAD(uint32_t, record + d.address_bytes)));
        events[n++] =
            (Event){d.t_us, mirrored(address >> layout->x_shift & layout->x_mask, d.width),
                    mirrored(address >> layout->y_shift & layout->y_mask, d.height),
                    (address >> layout->on_shift & 1) ^ layout->on_flip};
    }
    decoder->t_us = d.t_us;
    decoder->events += n;
    return n;
}

static size_t decode(void *state, Event *events, const uint8_t *records, size_t count) {
    Decoder *decoder = state;
    return decoder->layout == &davis ? decode_as(&davis, decoder, events, records, count)
                                     : decode_as(&dvs128, decoder, events, records, count);
}

static bool check(const void *state, Error *err) {
    const Decoder *decoder = state;
    if (decoder->misfits > 1 + decoder->events / 64)
        FAIL(err, ERR_UNREADABLE,
             "%" PRIu64 " of the first %" PRIu64 " addresses are not those of a %s, so the file is "
             "damaged or from another kind of chip",
             decoder->misfits, decoder->misfits + decoder->events, decoder->layout->name);
    return true;
}

// A DAVIS's rows, frames and IMU samples all lie in the upper half of the address, where a DVS128
// has nothing. Near the first pixel, only a DVS128 uses the lowest bits.
static const Layout *layout_of(Bytes records, const ImportOptions *options) {
    enum { RECORD_BYTES = 8 };
    size_t high = 0, low = 0;
    for (size_t at = 0; at + RECORD_BYTES <= MIN(records.size, PROBE_BYTES); at += RECORD_BYTES) {
        uint32_t address = address_at(records.data + at, 4);
        if (address & dvs128.unused)
            high++;
        else if (!(address & (davis.sample | davis.special)))
            low += (address & davis.unused) != 0;
    }
    if (high == low)
        return options->width > DVS128_SIDE ? &davis : &dvs128;
    return high > low ? &davis : &dvs128;
}

static bool choose_camera(Decoder *decoder, const AedatCamera *chip, const Reading *reading,
                          Error *err) {
    const ImportOptions *options = reading->options;
    Bytes records;
    TRY(source_peek(reading->source, &records, PROBE_BYTES, err));
    if (decoder->address_bytes == 2 || chip->is_dvs128)
        decoder->layout = &dvs128;
    else
        decoder->layout = chip->width ? &davis : layout_of(records, options);
    int64_t width = options->width != FIELD_UNSET ? options->width : chip->width;
    int64_t height = options->height != FIELD_UNSET ? options->height : chip->height;
    if ((width == 0 || height == 0) && *chip->name)
        FAIL(err, ERR_AMBIGUOUS,
             "the file's chip, %s, is unknown; if its addresses are laid out as a %s's, set "
             "\"width\" and \"height\"",
             chip->name, decoder->layout->name);
    if (decoder->layout == &dvs128)
        width = height = DVS128_SIDE;
    if (width == 0 || height == 0)
        FAIL(err, ERR_AMBIGUOUS,
             "the file names no camera, and a DAVIS's coordinates count from the sensor's far "
             "corner; set \"width\" and \"height\" (240 and 180 for a DAVIS240, 346 and 260 for a "
             "DAVIS346)");
    if (chip->width == 0 && records.size > 0)
        sink_warn(reading->sink, "the file names no known camera; read its addresses as a %s's",
                  decoder->layout->name);
    decoder->width = (uint32_t)width;
    decoder->height = (uint32_t)height;
    sink_set_size(reading->sink, width, height);
    return true;
}

static bool read_version(const Reading *reading, int version, Error *err) {
    AedatHeader header;
    TRY(aedat_header_read(&header, reading->source, version, err));
    Decoder decoder = {.address_bytes = version == 1 ? 2 : 4};
    TRY(choose_camera(&decoder, &header.chip, reading, err));
    const RecordCodec codec = {decoder.address_bytes + TIME_BYTES, decode, check};
    TRY(records_read(reading, &codec, &decoder, err));
    if (decoder.specials > 0)
        sink_warn(reading->sink, "skipped records marked as external input or special: %" PRIu64,
                  decoder.specials);
    if (decoder.misfits > 0)
        sink_warn(reading->sink, "skipped records whose address is not a %s's: %" PRIu64,
                  decoder.layout->name, decoder.misfits);
    return true;
}

static Match probe_aedat1(Bytes head, const char *) {
    return aedat_header_probe(head, 1);
}

static Match probe_aedat2(Bytes head, const char *) {
    return aedat_header_probe(head, 2);
}

static bool read_aedat1(const Reading *reading, Error *err) {
    return read_version(reading, 1, err);
}

static bool read_aedat2(const Reading *reading, Error *err) {
    return read_version(reading, 2, err);
}

const Format format_aedat1 = {"aedat1", probe_aedat1, read_aedat1};
const Format format_aedat2 = {"aedat2", probe_aedat2, read_aedat2};
