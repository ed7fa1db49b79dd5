#pragma once

// Marks a function whose loops the compiler is to vectorise, whatever their length. On x86-64 it is
// built for each vector width, and the widest that the CPU has is chosen when the program starts.
#ifdef __x86_64__
#define EACH_VECTOR_WIDTH target_clones("avx512f", "avx2", "default")
#else
#define EACH_VECTOR_WIDTH
#endif

#ifdef __clang__
#define VECTORIZED __attribute__((EACH_VECTOR_WIDTH))
#else
#define VECTORIZED __attribute__((optimize("vect-cost-model=dynamic"), EACH_VECTOR_WIDTH))
#endif
