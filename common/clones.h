#pragma once

// For what a hot function calls, which would otherwise stay in the baseline's instructions.
#define INLINE static inline __attribute__((always_inline))

// Builds a hot function a second time for x86-64-v3 (AVX2, BMI2), and picks one as the program
// loads. Both must give the same bits, so floats are not contracted. Clang 14 cannot dispatch on
// that level, and ThreadSanitizer cannot run the resolver.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define CLONED(...)                                                                                \
    __attribute__((target_clones(__VA_ARGS__, "default"),                                          \
                   optimize("vect-cost-model=dynamic", "fp-contract=off")))
#else
#define CLONED(...)
#endif
#define HOT CLONED("arch=x86-64-v3")
// The same with AVX-512 too, for a loop that gains by its shuffles.
#define HOT_WIDE CLONED("arch=x86-64-v4", "arch=x86-64-v3")
