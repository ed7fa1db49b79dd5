#include "service/events/formats/evt3_blocks.h"

#include "common/ordered.h"

enum {
    WORD_BYTES = 2,
    BLOCK_WORDS = 32 * BATCH_RECORDS, // their events stay in the L2 cache
    BLOCK_EVENTS = 4 * BLOCK_WORDS,
};

typedef struct {
    const Reading *reading;
    EvtState *state; // after the words that the sink has had
    EvtState ahead;  // after the words that were given to threads; it counts nothing
} Stream;

// Threads decode a block until a word is unknown or the events are too many. The rest is decoded in
// the file's order.
typedef struct {
    ARRAY(uint8_t) words;
    ARRAY(Event) events;
    size_t word_count;
    EvtState state; // its counts start from 0 with the block
} Block;

static void release_block(void *item) {
    Block *block = item;
    free(block->words.items);
    free(block->events.items);
}

static bool plan_block(void *context, void *item, bool *done, Error *err) {
    Stream *stream = context;
    Block *block = item;
    Bytes bytes;
    TRY(source_peek(stream->reading->source, &bytes, WORD_BYTES, err));
    block->word_count = MIN(bytes.size / WORD_BYTES, BLOCK_WORDS);
    *done = block->word_count == 0;
    TRY(RESERVE(block->words, (size_t)BLOCK_WORDS * WORD_BYTES, err));
    memcpy(block->words.items, bytes.data, block->word_count * WORD_BYTES);
    source_consume(stream->reading->source, block->word_count * WORD_BYTES);
    block->state = stream->ahead;
    evt3_skim(&stream->ahead, block->words.items, block->word_count);
    return true;
}

static bool decode_block(void *, void *item, void *, Error *err) {
    Block *block = item;
    auto events = &block->events;
    for (events->count = 0;
         block->state.words < block->word_count && events->count < BLOCK_EVENTS;) {
        TRY(RESERVE(*events, events->count + (size_t)BATCH_RECORDS * MAX_EVENTS_PER_RECORD, err));
        EvtState after = block->state;
        size_t found = evt3_codec.decode(&after, events->items + events->count,
                                         block->words.items + after.words * WORD_BYTES,
                                         MIN(block->word_count - after.words, BATCH_RECORDS));
        if (after.unknown_words > 0)
            break;
        block->state = after;
        events->count += found;
    }
    return true;
}

static bool commit_block(void *context, void *item, Error *err) {
    Stream *stream = context;
    Block *block = item;
    Sink *sink = stream->reading->sink;
    size_t done = block->state.words;
    block->state.words += stream->state->words;
    block->state.unknown_words = stream->state->unknown_words;
    block->state.early_events = stream->state->early_events;
    *stream->state = block->state;
    return sink_write(sink, block->events.items, block->events.count, err) &&
           records_decode(sink, &evt3_codec, stream->state, block->words.items + done * WORD_BYTES,
                          block->word_count - done, err);
}

bool evt3_read(const Reading *reading, EvtState *state, Error *err) {
    TRY(records_read_until(reading, &evt3_codec, state, SERIAL_BYTES, err));
    if (source_offset(reading->source) >= SERIAL_BYTES && reading_threads(reading) > 1 &&
        evt3_is_under_way(state)) {
        Stream stream = {reading, state, *state};
        stream.ahead.words = stream.ahead.unknown_words = 0;
        Stages stages = {.context = &stream,
                         .item_size = sizeof(Block),
                         .release_item = release_block,
                         .plan = plan_block,
                         .work = decode_block,
                         .commit = commit_block};
        TRY(ordered_run(&stages, reading_threads(reading), err));
    }
    return records_read(reading, &evt3_codec, state, err);
}
