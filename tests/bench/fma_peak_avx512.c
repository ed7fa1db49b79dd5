#include "tests/bench/fma_peak.h"

double fma_peak_avx512() {
    return fma_peak();
}
