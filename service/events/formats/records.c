#include "service/events/formats/records.h"

bool records_decode(Sink *sink, const RecordCodec *codec, void *state, const uint8_t *records,
                    size_t count, Error *err) {
    alignas(64) Event events[BATCH_RECORDS * MAX_EVENTS_PER_RECORD];
    for (size_t done = 0; done < count; done += BATCH_RECORDS) {
        size_t found = codec->decode(state, events, records + done * codec->record_bytes,
                                     MIN(count - done, BATCH_RECORDS));
        TRY(!codec->check || codec->check(state, err));
        TRY(sink_write(sink, events, found, err));
    }
    return true;
}

bool records_read_until(const Reading *reading, const RecordCodec *codec, void *state,
                        uint64_t offset, Error *err) {
    for (size_t count = 1; count > 0 && source_offset(reading->source) < offset;) {
        Bytes bytes;
        TRY(source_peek(reading->source, &bytes, codec->record_bytes, err));
        count = bytes.size / codec->record_bytes;
        TRY(records_decode(reading->sink, codec, state, bytes.data, count, err));
        source_consume(reading->source, count * codec->record_bytes);
    }
    return true;
}

bool records_read(const Reading *reading, const RecordCodec *codec, void *state, Error *err) {
    Bytes bytes;
    TRY(records_read_until(reading, codec, state, UINT64_MAX, err));
    TRY(source_peek(reading->source, &bytes, codec->record_bytes, err));
    records_report_cut(reading->sink, bytes.size, codec->record_bytes);
    return true;
}

void records_report_cut(Sink *sink, size_t left_bytes, size_t record_bytes) {
    if (left_bytes > 0)
        sink_warn(sink,
                  "the file is truncated: dropped its last record, which has %zu of %zu bytes",
                  left_bytes, record_bytes);
}
