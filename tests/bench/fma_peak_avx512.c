#include "tests/bench/fma_peak.h"

double fma_peak_avx512(void) {
    return fma_peak();
}
