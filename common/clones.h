#pragma once

// Builds a hot function a second time for x86-64-v3 (AVX2, BMI2), and picks one as the program
// loads. Both must give the same bits, so floats are not contracted. ThreadSanitizer cannot run
// the resolver.
#if !defined(__x86_64__) || __has_feature(thread_sanitizer)
#define CLONED(...)
#elifdef __clang__
#pragma STDC FP_CONTRACT OFF
#define CLONED(...) __attribute__((target_clones(__VA_ARGS__, "default")))
#else
#define CLONED(...)                                                                                \
    __attribute__((target_clones(__VA_ARGS__, "default"),                                          \
                   optimize("vect-cost-model=dynamic", "fp-contract=off")))
#endif
#define HOT CLONED("arch=x86-64-v3")
// The same with AVX-512 too, for a loop that gains by its shuffles.
#define HOT_WIDE CLONED("arch=x86-64-v4", "arch=x86-64-v3")
