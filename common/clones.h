#pragma once

// For what a hot function calls, which would otherwise stay in the baseline's instructions.
#define INLINE static inline __attribute__((always_inline))

// Builds a hot function a second time for x86-64-v3 (AVX2, BMI2), and picks one as the program
// loads. Both must give the same bits, so floats are not contracted. Clang 14 cannot dispatch on
// that level, and ThreadSanitizer cannot run the resolver.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define HOT                                                                                        \
    __attribute__((target_clones("arch=x86-64-v3", "default"),                                     \
                   optimize("vect-cost-model=dynamic", "fp-contract=off")))
#else
#define HOT
#endif
