#include "service/lstm/kernels.h"

#include <string.h>

#include "service/lstm/encoder.h"

typedef struct {
    const char *name;
    const Kernels *kernels; // Null if this processor cannot run them
} Variant;

static bool choose(Variant *chosen, Error *err) {
    const Kernels *avx2 = nullptr, *avx512 = nullptr;
#ifdef __x86_64__
#define HAS __builtin_cpu_supports
    if (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
        avx2 = &KERNELS_AVX2;
    if (avx2 && HAS("avx512f") && HAS("avx512vl") && HAS("avx512bw") && HAS("avx512dq"))
        avx512 = &KERNELS_AVX512;
#endif
    const Variant variants[] = {
        {"avx512", avx512}, {"avx2", avx2}, {"baseline", &KERNELS_BASELINE}};
    const char *forced = getenv("EVENT_LSTM_KERNELS");
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        *chosen = variants[i];
        if (forced && *forced ? strcmp(forced, chosen->name) != 0 : !chosen->kernels)
            continue;
        if (!chosen->kernels)
            FAIL(err, ERR_INVALID,
                 "EVENT_LSTM_KERNELS asks for %s, which this processor lacks; unset it",
                 chosen->name);
        return true;
    }
    FAIL(err, ERR_INVALID, "EVENT_LSTM_KERNELS must be avx512, avx2 or baseline, not '%s'", forced);
}

const char *kernels_in_use(Error *err) {
    Variant variant;
    return choose(&variant, err) ? variant.name : nullptr;
}

const Kernels *kernels_select(Error *err) {
    Variant variant;
    return choose(&variant, err) ? variant.kernels : nullptr;
}

static int compare_longest_first(const void *left, const void *right, void *sequences) {
    uint32_t a = sequence_length(sequences, *(const uint32_t *)left);
    uint32_t b = sequence_length(sequences, *(const uint32_t *)right);
    return (a < b) - (a > b);
}

void sort_longest_first(uint32_t *sorted, const uint32_t *indices, size_t count,
                        const Sequences *sequences) {
    // A counting sort. The few longer sequences share a bucket, which is then sorted by comparing.
    enum { LONG = 128 };
    uint32_t next[LONG + 1] = {};
    for (size_t i = 0; i < count; i++)
        next[MIN(sequence_length(sequences, indices[i]), LONG)]++;
    for (uint32_t length = LONG, place = 0; length > 0; length--) {
        place += next[length];
        next[length] = place - next[length];
    }
    for (size_t i = 0; i < count; i++)
        sorted[next[MIN(sequence_length(sequences, indices[i]), LONG)]++] = indices[i];
    qsort_r(sorted, next[LONG], sizeof *sorted, compare_longest_first, (void *)sequences);
}
