#include "tests/bench/fma_peak.h"

double fma_peak_avx2() {
    return fma_peak();
}
