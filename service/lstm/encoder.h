// The encoder half of a model, on the fastest kernels that the processor runs.
#pragma once

#include "service/lstm/model.h"

// The variant in use: "avx512", "avx2" or "baseline". The environment variable EVENT_LSTM_KERNELS
// forces one; null and an error if it names one that is unknown or that this processor lacks.
const char *kernels_in_use(Error *err);

// The weights, packed for the kernels. Read-only, so threads share one.
typedef struct Encoder Encoder;

Encoder *encoder_create(const Model *model, Error *err);
// Builds the tables (table.h) that `events` events will repay. Call it at most once, before any
// run, and only if the input is u.
bool encoder_add_tables(Encoder *encoder, const Model *model, uint64_t events, int threads,
                        Error *err);
void encoder_free(Encoder *encoder);
DEFINE_AUTO(Encoder, encoder_free)

// One thread's working memory.
typedef struct EncoderScratch EncoderScratch;

EncoderScratch *encoder_scratch_create(const Encoder *encoder, Error *err);
void encoder_scratch_free(EncoderScratch *scratch);
DEFINE_AUTO(EncoderScratch, encoder_scratch_free)

// latents: [sequences->count, latent]. Sequences come in any order and length, and a sequence's
// result does not depend on the others, to the bit.
bool encoder_run(float *latents, const Encoder *encoder, EncoderScratch *scratch,
                 const Sequences *sequences, Error *err);
