// zlib must inflate our streams to the dense arrays that they stand for.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <zlib.h>

#include "common/random.h"
#include "storage/sparse_deflate.h"

// Values are any bit patterns, at gaps below `gap_bound`, written in two calls.
static void round_trip(Random *random, size_t elements, uint64_t gap_bound) {
    Error err;
    AUTO(free) uint32_t *dense = allocate(elements, 4, &err);
    AUTO(free) uint32_t *inflated = allocate(elements, 4, &err);
    AUTO(free) uint32_t *indices = allocate(elements, 4, &err);
    AUTO(free) float *values = allocate(elements, 4, &err);
    size_t count = 0;
    for (size_t at = random_below(random, gap_bound); at < elements;
         at += 1 + random_below(random, gap_bound)) {
        dense[at] = random_below(random, 10) ? (uint32_t)random_next(random) : 0;
        memcpy(&values[count], &dense[at], 4);
        indices[count++] = (uint32_t)at;
    }
    ByteArray out = {};
    SparseDeflate stream;
    size_t half = count / 2;
    assert_true(sparse_deflate_begin(&stream, &out, 4 * elements, 4, &err));
    assert_true(sparse_deflate_put(&stream, 0, indices, values, 1, half, &err));
    assert_true(
        sparse_deflate_put(&stream, 0, indices + half, values + half, 1, count - half, &err));
    assert_true(sparse_deflate_end(&stream, &err));
    uLong size = 4 * elements, consumed = out.count;
    assert_int_equal(uncompress2((Bytef *)inflated, &size, out.items, &consumed), Z_OK);
    assert_int_equal(size, 4 * elements);
    assert_int_equal(consumed, out.count);
    assert_int_equal(memcmp(inflated, dense, size), 0);
    free(out.items);
}

static void every_small_size(void **) {
    Random random = {1};
    for (size_t elements = 1; elements < 1500; elements++) {
        round_trip(&random, elements, 2 * elements);
        round_trip(&random, elements, 8);
    }
}

static void large_arrays_of_every_density(void **) {
    Random random = {2};
    for (uint64_t gap_bound = 1; gap_bound < 1 << 22; gap_bound *= 4)
        round_trip(&random, 1000003, gap_bound);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_small_size),
                                       cmocka_unit_test(large_arrays_of_every_density)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
