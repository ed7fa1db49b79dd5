// The vector vocabulary of the kernels, for the instruction set that the including file is built
// for. Arithmetic is GNU C's own. Every multiply-add is spelled vec_fma, so that no result depends
// on what a compiler chooses to contract.
#pragma once

#include <math.h>
#include <stdint.h>

// For loops with a constant count over arrays that must live in registers.
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__AVX512F__)
enum { LANES = 16, REGISTERS = 32 };
#define vec_fma _mm512_fmadd_ps
#define vec_min _mm512_min_ps
#define vec_sqrt _mm512_sqrt_ps
#elif defined(__AVX2__) && defined(__FMA__)
enum { LANES = 8, REGISTERS = 16 };
#define vec_fma _mm256_fmadd_ps
#define vec_min _mm256_min_ps
#define vec_max _mm256_max_ps
#define vec_sqrt _mm256_sqrt_ps
#elif defined(__x86_64__)
enum { LANES = 4, REGISTERS = 16 };
#define vec_fma(a, b, c) ((a) * (b) + (c))
#define vec_min _mm_min_ps
#define vec_max _mm_max_ps
#define vec_sqrt _mm_sqrt_ps
#elif defined(__aarch64__)
enum { LANES = 4, REGISTERS = 32 };
#define vec_fma(a, b, c) vfmaq_f32(c, a, b)
#define vec_min vminnmq_f32
#define vec_max vmaxnmq_f32
#define vec_sqrt vsqrtq_f32
#else
enum { LANES = 1, REGISTERS = 16 };
#define vec_fma(a, b, c) ((a) * (b) + (c))
#define vec_min(a, b) ((Vec){fminf((a)[0], (b)[0])})
#define vec_max(a, b) ((Vec){fmaxf((a)[0], (b)[0])})
#define vec_sqrt(a) ((Vec){sqrtf((a)[0])})
#endif

typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t VecBits __attribute__((vector_size(4 * LANES)));
typedef float UnalignedVec __attribute__((vector_size(4 * LANES), aligned(4)));

INLINE Vec vec_load(const float *from) {
    return *(const UnalignedVec *)from;
}

INLINE void vec_store(float *to, Vec value) {
    *(UnalignedVec *)to = value;
}

INLINE Vec vec_splat(float value) {
    return value - (Vec){};
}

INLINE float vec_sum(Vec x) {
#ifdef __AVX512F__
    return _mm512_reduce_add_ps(x);
#else
    float sum = x[0];
    UNROLLED for (int lane = 1; lane < LANES; lane++) {
        sum += x[lane];
    }
    return sum;
#endif
}

INLINE int vectors_for(int floats) {
    return (floats + LANES - 1) / LANES;
}

// The minimax fit of 2^r on [-1/2, 1/2] that is exact at 0. Its relative error is 1e-7.
INLINE Vec vec_exp2_near_zero(Vec r) {
    Vec p = vec_fma(r, vec_splat(0.00132647273F), vec_splat(0.00967151299F));
    p = vec_fma(r, p, vec_splat(0.0555073358F));
    p = vec_fma(r, p, vec_splat(0.240222424F));
    p = vec_fma(r, p, vec_splat(0.693147004F));
    return vec_fma(r, p, vec_splat(1));
}

// 2^x, up to 2^40, where every gate is saturated and the product of two results is still finite.
INLINE Vec vec_exp2(Vec x) {
    x = vec_min(x, vec_splat(40));
#ifdef __AVX512F__
    Vec r = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(vec_exp2_near_zero(r), x - r);
#else
    const float rounder = 0x1.8p23F; // adding it leaves the nearest integer in the low bits
    x = vec_max(x, vec_splat(-40));
    Vec whole = x + rounder;
    return (Vec)((VecBits)vec_exp2_near_zero(x - (whole - rounder)) + ((VecBits)whole << 23));
#endif
}

// Decaying cells and gradients reach subnormal numbers, which x86 processors handle a hundred times
// more slowly. They count as zero from FLUSH_SUBNORMALS to the end of its scope, and so on ARM too.
#ifdef __x86_64__
INLINE void restore_float_mode(const unsigned *mode) {
    _mm_setcsr(*mode);
}
#define FLUSH_SUBNORMALS                                                                           \
    __attribute__((cleanup(restore_float_mode))) unsigned float_mode = _mm_getcsr();               \
    _mm_setcsr(float_mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON)
#elif defined(__aarch64__)
INLINE void restore_float_mode(const uint64_t *mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(*mode) : "memory");
}
INLINE uint64_t flush_subnormals() {
    constexpr uint64_t FLUSH_TO_ZERO = 1 << 24; // FPCR.FZ, for inputs and results alike
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    restore_float_mode(&(uint64_t){mode | FLUSH_TO_ZERO});
    return mode;
}
#define FLUSH_SUBNORMALS                                                                           \
    [[gnu::cleanup(restore_float_mode), maybe_unused]] uint64_t float_mode = flush_subnormals()
#else
#define FLUSH_SUBNORMALS (void)0
#endif
