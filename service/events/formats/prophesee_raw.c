// Prophesee RAW: a header, then the sensor's own stream of words.
#include <strings.h>

#include "service/events/formats.h"
#include "service/events/formats/evt3_blocks.h"
#include "service/events/formats/prophesee_header.h"

static bool choose_order(EvtState *state, const PropheseeHeader *header, const Reading *reading,
                         Error *err) {
    state->halves_swapped = header->order == ORDER_LEGACY;
    if (header->order != ORDER_UNSTATED)
        return true;
    Bytes words;
    TRY(source_peek(reading->source, &words, PROBE_BYTES, err));
    TRY(evt21_find_order(state, (Bytes){words.data, MIN(words.size, PROBE_BYTES)}, err));
    if (words.size > 0)
        sink_warn(reading->sink, "the file states no endianness; took \"%s\" from its first words",
                  state->halves_swapped ? "legacy" : "little");
    return true;
}

static bool read_raw(const Reading *reading, const char *encoding, const RecordCodec *codec,
                     Error *err) {
    PropheseeHeader header;
    TRY(prophesee_header_read(&header, reading, err));
    if (*header.encoding && strcasecmp(header.encoding, encoding) != 0)
        FAIL(err, ERR_UNREADABLE,
             "the file is Prophesee RAW in the encoding %s, and only EVT2, EVT2.1 and EVT3 can be "
             "read",
             header.encoding);
    EvtState state = {.low_wraps = header.by_expelliarmus && codec == &evt3_codec};
    if (state.low_wraps)
        sink_warn(reading->sink,
                  "expelliarmus wrote this file, and kept only the lowest 12 bits of each time; "
                  "assumed that no gap between events reaches 4096 us");
    if (codec == &evt21_codec)
        TRY(choose_order(&state, &header, reading, err));
    TRY(codec == &evt3_codec ? evt3_read(reading, &state, err)
                             : records_read(reading, codec, &state, err));
    evt_report(&state, reading->sink);
    return true;
}

static Match probe_encoding(Bytes head, const char *encoding) {
    PropheseeHeader header = prophesee_header_parse(head);
    return !header.is_dat && strcasecmp(header.encoding, encoding) == 0 ? MATCH_SIGNATURE
                                                                        : MATCH_NO;
}

static Match probe_evt21(Bytes head, const char *) {
    return probe_encoding(head, "EVT21");
}

static Match probe_evt3(Bytes head, const char *) {
    return probe_encoding(head, "EVT3");
}

// Also claims the encodings that have no reader, so that they are refused by name.
static Match probe_evt2(Bytes head, const char *name) {
    PropheseeHeader header = prophesee_header_parse(head);
    return !header.is_dat && *header.encoding && !probe_evt21(head, name) && !probe_evt3(head, name)
               ? MATCH_SIGNATURE
               : MATCH_NO;
}

static bool read_evt21(const Reading *reading, Error *err) {
    return read_raw(reading, "EVT21", &evt21_codec, err);
}

static bool read_evt2(const Reading *reading, Error *err) {
    return read_raw(reading, "EVT2", &evt2_codec, err);
}

static bool read_evt3(const Reading *reading, Error *err) {
    return read_raw(reading, "EVT3", &evt3_codec, err);
}

const Format format_evt2 = {"evt2", probe_evt2, read_evt2};
const Format format_evt21 = {"evt21", probe_evt21, read_evt21};
const Format format_evt3 = {"evt3", probe_evt3, read_evt3};
