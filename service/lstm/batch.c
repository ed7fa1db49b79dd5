#include "service/lstm/batch.h"

#include <string.h>

#include "service/lstm/network.h"

enum {
    // Each shard's gradient has to be cleared and added, so n shards need n times this many events
    // each.
    SHARD_EVENTS = 16,
    GRADIENT_FLOATS = 1 << 25, // over all shards
};

Batch *batch_create(const Network *network, size_t capacity, int members, Error *err) {
    AUTO(batch_free) Batch *batch = NEW(Batch, err);
    TRY(batch);
    TRY(batch->kernels = kernels_select(err));
    batch->network = network;
    batch->max_shards = (int)MIN(MAX(GRADIENT_FLOATS / network->size, 2), MAX_SHARDS);
    TRY(batch->sorted = allocate(capacity, sizeof(uint32_t), err));
    TRY(batch->gradients = allocate_aligned(batch->max_shards * network->size, sizeof(float), err));
    for (int member = 0; member < members; member++)
        TRY(tape_init(&batch->tapes[member], network, err));
    return TAKE(batch);
}

void batch_free(Batch *batch) {
    if (!batch)
        return;
    for (int member = 0; member < MAX_SHARDS; member++)
        free(batch->tapes[member].block);
    free(batch->sorted);
    free(batch->gradients);
    free(batch);
}

static size_t length_at(const Batch *batch, size_t place) {
    return sequence_length(batch->sequences, batch->sorted[place]);
}

// A first event has no recurrent inputs, and costs half as much as a later one.
static size_t cost_of(size_t sequences, size_t events) {
    return 2 * events - sequences;
}

// Into a power of two of shards, which most crews share evenly, that cost about the same.
static void cut_shards(Batch *batch, size_t count, size_t events) {
    size_t wanted = 1;
    for (size_t more = 2; more <= (size_t)batch->max_shards && more * more * SHARD_EVENTS <= events;
         more *= 2)
        wanted = more;
    batch->shards = 0;
    for (size_t place = 0, seen = 0; place < count; place++) {
        seen += length_at(batch, place);
        if (cost_of(place + 1, seen) * wanted >= cost_of(count, events) * (batch->shards + 1))
            batch->bounds[++batch->shards] = place + 1;
    }
}

// A shuffled sequence is rarely in this core's cache.
INLINE void prefetch_sequences(const Batch *batch, size_t place, size_t end) {
    const Sequences *sequences = batch->sequences;
    const Network *network = batch->network;
    for (; place < end; place++) {
        size_t event = sequences->starts[batch->sorted[place]];
        __builtin_prefetch(sequences->inputs + event * network->stages[0].inputs);
        __builtin_prefetch(sequences->targets + event * network->stages[network->layers].outputs);
    }
}

static void run_shard(void *context, int shard, int member) {
    Batch *batch = context;
    const size_t size = batch->network->size, end = batch->bounds[shard + 1];
    float *gradient = batch->with_gradient ? batch->gradients + shard * size : nullptr;
    prefetch_sequences(batch, batch->bounds[shard], end);
    if (gradient)
        memset(gradient, 0, size * sizeof *gradient);
    if (gradient && !batch->transposed[member]) {
        tape_transpose(&batch->tapes[member], batch->network);
        batch->transposed[member] = true;
    }
    double loss = 0;
    for (size_t place = batch->bounds[shard]; place < end;) {
        Selection pack = {batch->sequences, batch->sorted + place, 0};
        for (size_t events = 0; place < end && (events += length_at(batch, place)) <= PACK_EVENTS;
             place++)
            pack.count++;
        loss +=
            batch->kernels->backpropagate(gradient, &batch->tapes[member], batch->network, pack);
    }
    batch->losses[shard] = loss;
}

double batch_run(Batch *batch, Crew *crew, const Sequences *sequences, const uint32_t *indices,
                 size_t count, bool with_gradient) {
    batch->sequences = sequences;
    batch->with_gradient = with_gradient;
    memset(batch->transposed, 0, sizeof batch->transposed);
    sort_longest_first(batch->sorted, indices, count, sequences);
    size_t events = 0;
    for (size_t place = 0; place < count; place++)
        events += length_at(batch, place);
    batch->values = events * batch->network->stages[batch->network->layers].outputs;
    cut_shards(batch, count, events);
    crew_share(crew, batch->shards, run_shard, batch);
    double loss = 0;
    for (int shard = 0; shard < batch->shards; shard++)
        loss += batch->losses[shard];
    return loss;
}
