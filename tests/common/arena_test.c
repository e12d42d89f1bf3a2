#include "common/arena.h"
#include "common/util.h"
#include "tests/support/test.h"

static pd_error err;

START_TEST(pieces_are_zeroed_aligned_and_disjoint)
{
    pd_arena arena = {0};
    pd_bytes pieces[200];
    uint64_t seed = 1;

    for (size_t i = 0; i < PD_COUNT(pieces); i++) {
        size_t size = 1 + next_random(&seed) % (i % 10 ? 300 : 40000);
        pieces[i] = (pd_bytes){pd_arena_alloc(&arena, size, 1, &err), size};
        ck_assert_uint_eq((uintptr_t)pieces[i].data % (size >= PD_CACHE_LINE ? PD_CACHE_LINE : 16), 0);
        ck_assert_uint_eq(pieces[i].data[0] | pieces[i].data[size - 1], 0);
        memset(pieces[i].data, (int)i, size);
    }
    for (size_t i = 0; i < PD_COUNT(pieces); i++)
        ck_assert(pieces[i].data[0] == i && pieces[i].data[pieces[i].size - 1] == i);
    pd_arena_free(&arena);
}
END_TEST

START_TEST(limit_and_overflow_are_refused)
{
    pd_arena arena = {.limit = 2 * PD_MIB};

    ck_assert_ptr_nonnull(pd_arena_alloc(&arena, PD_MIB, 1, &err));
    ck_assert_ptr_null(pd_arena_alloc(&arena, PD_MIB + 1, 1, &err));
    assert_mentions(err, "limit of 2 MiB");
    ck_assert_ptr_null(pd_arena_alloc(&arena, SIZE_MAX / 2 + 1, 2, &err));
    pd_arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, pieces_are_zeroed_aligned_and_disjoint);
    tcase_add_test(tests, limit_and_overflow_are_refused);
}
