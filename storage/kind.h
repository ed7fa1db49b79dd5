#pragma once

typedef enum { KIND_RECORDING, KIND_DATASET, KIND_JOB, KIND_MODEL, KIND_ARTIFACT, KIND_COUNT } Kind;

static inline const char *kind_noun(Kind kind) {
    return (const char *[KIND_COUNT]){"recording", "dataset", "job", "model", "artifact"}[kind];
}

static inline const char *kind_id_prefix(Kind kind) {
    return (const char *[KIND_COUNT]){"rec_", "ds_", "job_", "mod_", "art_"}[kind];
}
