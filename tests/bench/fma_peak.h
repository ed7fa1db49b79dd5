// Independent multiply-adds on registers, in the vectors of the file that includes this.
#pragma once

#include "common/clock.h"
#include "service/lstm/vector.h"

double fma_peak_avx2();
double fma_peak_avx512();

// Floating-point operations a second, on one core, over about a millisecond.
INLINE double fma_peak() {
    // More chains than latency times pipes on any current core, and few enough for 16 registers.
    enum { CHAINS = 12, ROUNDS = 500000 };
    volatile float opaque = 0.5F;
    Vec factor = vec_splat(opaque), sums[CHAINS];
    UNROLLED for (int chain = 0; chain < CHAINS; chain++) {
        sums[chain] = vec_splat(opaque);
    }
    double started_s = clock_seconds();
    for (int round = 0; round < ROUNDS; round++) {
        UNROLLED for (int chain = 0; chain < CHAINS; chain++) {
            sums[chain] = vec_fma(sums[chain], factor, factor);
        }
    }
    Vec total = {};
    UNROLLED for (int chain = 0; chain < CHAINS; chain++) {
        total += sums[chain];
    }
    for (int lane = 0; lane < LANES; lane++)
        opaque += total[lane];
    return 2.0 * LANES * CHAINS * ROUNDS / (clock_seconds() - started_s);
}
