#include <string.h>

#include "common/bulk.h"
#include "tests/support/test.h"

#define SIZE (PD_HUGE_PAGE + 100)

static void count_spare(void *count)
{
    ++*(int *)count;
}

START_TEST(a_spare_goes_to_the_next_of_its_size_and_to_nobody_else)
{
    int spares = 0;
    uint8_t *first = pd_bulk_alloc(SIZE), *larger = pd_bulk_alloc(SIZE + 1);

    pd_bulk_keep_spares(count_spare, &spares);
    first[SIZE - 1] = 42;
    pd_bulk_release(first, SIZE);
    pd_bulk_release(larger, SIZE + 1);
    ck_assert_int_eq(spares, 2);

    uint8_t *again = pd_bulk_alloc(SIZE), *another = pd_bulk_alloc(SIZE);
    ck_assert_ptr_eq(again, first);
    ck_assert_uint_eq(again[SIZE - 1], 42);
    ck_assert_ptr_ne(another, again);
    ck_assert_uint_eq((uintptr_t)another % PD_HUGE_PAGE, 0);
    pd_bulk_keep_spares(NULL, NULL);
    pd_bulk_release(memset(again, 1, SIZE), SIZE);
    pd_bulk_release(another, SIZE);
    ck_assert_int_eq(spares, 2);
}
END_TEST

START_TEST(a_small_block_is_no_spare)
{
    int spares = 0;

    pd_bulk_keep_spares(count_spare, &spares);
    pd_bulk_release(pd_bulk_alloc(PD_HUGE_PAGE - 1), PD_HUGE_PAGE - 1);
    pd_bulk_keep_spares(NULL, NULL);
    ck_assert_int_eq(spares, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_spare_goes_to_the_next_of_its_size_and_to_nobody_else);
    tcase_add_test(tests, a_small_block_is_no_spare);
}
