#include "common/memory.h"

#include <stdckdint.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64 };

static void *checked(void *memory, size_t count, size_t size, Error *err) {
    if (!memory)
        FAIL(err, ERR_NO_MEMORY, "out of memory (%.0f MiB more were needed)",
             (double)count * (double)size / (1 << 20));
    return memory;
}

void *allocate(size_t count, size_t size, Error *err) {
    return checked(calloc(MAX(count, 1), size), count, size, err);
}

void *allocate_aligned(size_t count, size_t size, Error *err) {
    void *memory = nullptr;
    size_t bytes;
    if (!ckd_mul(&bytes, MAX(count, 1), size) && posix_memalign(&memory, CACHE_LINE, bytes) == 0)
        memset(memory, 0, bytes);
    return checked(memory, count, size, err);
}

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t size, Error *err) {
    void **slot = items;
    size_t grown = MAX(wanted, *capacity + *capacity / 2 + 8);
    void *memory = checked(reallocarray(*slot, grown, size), grown, size, err);
    TRY(memory);
    *slot = memory;
    *capacity = grown;
    return true;
}

void prefer_huge_pages(void *memory, size_t bytes) {
    // A very large table may be mostly unused, and small pages leave that part unbacked.
    const size_t page = 2 << 20, most = 128 << 20, skipped = -(uintptr_t)memory % page;
    if (bytes >= skipped + page && bytes <= most)
        madvise((char *)memory + skipped, (bytes - skipped) / page * page, MADV_HUGEPAGE);
}
