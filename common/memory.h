// Allocation, and the project's one cleanup idiom: a variable declared AUTO(f) is handed to f when
// it leaves scope, so every early return releases it. TAKE() moves ownership out. Destructors
// accept null and half-built objects.
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "common/error.h"

#define COUNT_OF(array) _Countof(array)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define AUTO(destructor) [[gnu::cleanup(auto_##destructor)]]
// Lets a `Type *` be declared AUTO(destructor). Goes beside the destructor's declaration.
#define DEFINE_AUTO(Type, destructor)                                                              \
    [[maybe_unused]] static inline void auto_##destructor(typeof(Type) **variable) {               \
        if (*variable)                                                                             \
            destructor(*variable);                                                                 \
    }
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        auto taken = (variable);                                                                   \
        (variable) = nullptr;                                                                      \
        taken;                                                                                     \
    })

static inline void auto_free(void *variable) {
    free(*(void **)variable);
}

static inline void auto_close(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

// TAKE() for a file descriptor.
static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

// `count` zeroed items of `size` bytes, released with free().
[[gnu::malloc]]
void *allocate(size_t count, size_t size, Error *err);
// The same on a cache line, for vector loads.
[[gnu::malloc]]
void *allocate_aligned(size_t count, size_t size, Error *err);
// For a table of some MiB that is read again and again, before it is first touched.
void prefer_huge_pages(void *memory, size_t bytes);
#define NEW(Type, err) ((Type *)allocate(1, sizeof(Type), err))

// A growable array: `ARRAY(float) values = {};`. Its owner frees `items`.
#define ARRAY(Type)                                                                                \
    struct {                                                                                       \
        typeof(Type) *items;                                                                       \
        size_t count, capacity;                                                                    \
    }
// Makes room for `wanted` items in all, keeping those it holds. New room is not zeroed.
#define RESERVE(array, wanted, err)                                                                \
    ((wanted) <= (array).capacity ||                                                               \
     array_grow(&(array).items, &(array).capacity, wanted, sizeof(typeof(*(array).items)), err))
#define PUSH(array, item, err)                                                                     \
    (RESERVE(array, (array).count + 1, err) && ((array).items[(array).count++] = (item), true))
bool array_grow(void *items, size_t *capacity, size_t wanted, size_t size, Error *err);
