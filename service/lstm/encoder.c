#include "service/lstm/encoder.h"

#include <math.h>
#include <stdatomic.h>

#include "common/threads.h"
#include "service/lstm/kernels.h"
#include "service/lstm/table.h"

// Sequences sorted at a time: enough to fill tiles with equal lengths, few enough to stay in cache.
enum { BLOCK_SEQUENCES = 1 << 15 };

enum { PROBE_SHARE = 1 << 11 }; // sequences that repay starting a thread

struct Encoder {
    const Kernels *kernels;
    EncoderLayers packed;
    Table *tables[MAX_TABLE_LENGTH]; // for lengths 1 to table_count
    int table_count;
};

struct EncoderScratch {
    float *memory;
    uint32_t *indices, *sorted; // [BLOCK_SEQUENCES]
};

static float term_weight(const Layer *layer, int row, int term) {
    if (term == 0)
        return layer->bias[row];
    if (term <= layer->inputs)
        return layer->weight_ih[row * layer->inputs + term - 1];
    return layer->weight_hh[row * layer->units + term - 1 - layer->inputs];
}

static bool pack_layer(EncoderLayer *packed, const Layer *layer, Error *err) {
    const int units = layer->units, terms = 1 + layer->inputs + units;
    const size_t unit_bytes = sizeof(float) * GATES * (size_t)terms;
    *packed = (EncoderLayer){.inputs = layer->inputs, .units = units};
    TRY(packed->by_unit = allocate_aligned((size_t)units, unit_bytes, err));
    TRY(packed->by_term = allocate_aligned((size_t)padded(units), unit_bytes, err));
    for (int unit = 0; unit < units; unit++)
        for (int term = 0; term < terms; term++)
            for (int gate = 0; gate < GATES; gate++) {
                double factor = gate == GATE_G ? -2 * M_LOG2E : -M_LOG2E;
                float weight = (float)(factor * term_weight(layer, gate * units + unit, term));
                int vector = (unit / MAX_LANES * terms + term) * GATES + gate;
                packed->by_unit[(unit * terms + term) * GATES + gate] = weight;
                packed->by_term[vector * MAX_LANES + unit % MAX_LANES] = weight;
            }
    return true;
}

Encoder *encoder_create(const Model *model, Error *err) {
    AUTO(encoder_free) Encoder *encoder = NEW(Encoder, err);
    TRY(encoder);
    TRY(encoder->kernels = kernels_select(err));
    encoder->packed.count = model->shape.layers;
    for (int k = 0; k < model->shape.layers; k++)
        TRY(pack_layer(&encoder->packed.layers[k], &model->encoder[k], err));
    return TAKE(encoder);
}

// Runs the exact network on threads, for a table.
typedef struct {
    Encoder exact;
    int threads;
    float *latents;
    const Sequences *sequences;
    atomic_size_t taken;
} Prober;

static bool probe_shares(void *context, Error *err) {
    Prober *prober = context;
    const EncoderLayers *packed = &prober->exact.packed;
    AUTO(encoder_scratch_free) EncoderScratch *scratch =
        encoder_scratch_create(&prober->exact, err);
    TRY(scratch);
    for (size_t first;
         (first = atomic_fetch_add(&prober->taken, PROBE_SHARE)) < prober->sequences->count;) {
        Sequences share = *prober->sequences;
        share.starts += first;
        share.count = MIN(share.count - first, PROBE_SHARE);
        TRY(encoder_run(prober->latents + first * (size_t)packed->layers[packed->count - 1].units,
                        &prober->exact, scratch, &share, err));
    }
    return true;
}

static bool run_exact(void *context, float *latents, const Sequences *sequences, Error *err) {
    Prober *prober = context;
    prober->latents = latents;
    prober->sequences = sequences;
    prober->taken = 0;
    int shares = (int)(sequences->count / PROBE_SHARE) + 1;
    return threads_run(MIN(prober->threads, shares), probe_shares, prober, err);
}

bool encoder_add_tables(Encoder *encoder, const Model *model, uint64_t events, int threads,
                        Error *err) {
    Prober prober = {.exact = *encoder, .threads = threads};
    for (int n = 1; n <= MAX_TABLE_LENGTH && table_pays(model, n, events); n++) {
        AUTO(table_free) Table *table =
            table_create(model, n, (Oracle){run_exact, &prober, encoder->kernels}, err);
        TRY(table);
        if (!table->resolved)
            break;
        encoder->tables[encoder->table_count++] = TAKE(table);
    }
    return true;
}

void encoder_free(Encoder *encoder) {
    for (int n = 0; encoder && n < encoder->table_count; n++)
        table_free(encoder->tables[n]);
    for (int k = 0; encoder && k < encoder->packed.count; k++) {
        free(encoder->packed.layers[k].by_unit);
        free(encoder->packed.layers[k].by_term);
    }
    free(encoder);
}

EncoderScratch *encoder_scratch_create(const Encoder *encoder, Error *err) {
    AUTO(encoder_scratch_free) EncoderScratch *scratch = NEW(EncoderScratch, err);
    TRY(scratch);
    size_t units = (size_t)encoder->packed.layers[0].inputs;
    for (int k = 0; k < encoder->packed.count; k++)
        units += (size_t)encoder->packed.layers[k].units;
    TRY(scratch->memory = allocate_aligned(units, ENCODER_FLOATS_PER_UNIT * sizeof(float), err));
    TRY(scratch->indices = allocate(BLOCK_SEQUENCES, sizeof(uint32_t), err));
    TRY(scratch->sorted = allocate(BLOCK_SEQUENCES, sizeof(uint32_t), err));
    return TAKE(scratch);
}

void encoder_scratch_free(EncoderScratch *scratch) {
    if (!scratch)
        return;
    free(scratch->memory);
    free(scratch->indices);
    free(scratch->sorted);
    free(scratch);
}

bool encoder_run(float *latents, const Encoder *encoder, EncoderScratch *scratch,
                 const Sequences *sequences, Error *err) {
    if (sequences->count > UINT32_MAX)
        FAIL(err, ERR_LIMIT, "cannot encode %zu sequences at once", sequences->count);
    for (size_t done = 0; done < sequences->count; done += BLOCK_SEQUENCES) {
        size_t count = MIN(sequences->count - done, BLOCK_SEQUENCES);
        for (size_t i = 0; i < count; i++)
            scratch->indices[i] = (uint32_t)(done + i);
        for (int n = 0; n < encoder->table_count; n++)
            count = encoder->kernels->look_up(latents, encoder->tables[n], sequences,
                                              scratch->indices, scratch->sorted, count);
        sort_longest_first(scratch->sorted, scratch->indices, count, sequences);
        encoder->kernels->encode(latents, scratch->memory, &encoder->packed,
                                 (Selection){sequences, scratch->sorted, count});
    }
    return true;
}
