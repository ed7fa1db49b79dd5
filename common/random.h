// SplitMix64: seeded, and the same sequence on every machine. Not for secrets.
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t state; // start it at the seed
} Random;

static inline uint64_t random_next(Random *random) {
    uint64_t z = random->state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

// In [0, bound).
static inline uint64_t random_below(Random *random, uint64_t bound) {
    return (uint64_t)(((unsigned __int128)random_next(random) * bound) >> 64);
}

// In [low, high).
static inline double random_between(Random *random, double low, double high) {
    return low + (high - low) * (double)(random_next(random) >> 11) * 0x1p-53;
}
