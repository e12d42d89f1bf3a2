#include "kernels/pages.h"

#include "common/util.h"
#include "tests/support/test.h"

START_TEST(small_pieces_only_fill_pages_that_large_ones_opened)
{
    pd_pages pages = {0};

    ck_assert_ptr_null(pd_pages_alloc(&pages, 1000));

    char *large = pd_pages_alloc(&pages, 3 * PD_MIB + 1), *small = pd_pages_alloc(&pages, 1000);

    ck_assert_uint_eq((uintptr_t)large % (2 * PD_MIB), PD_CACHE_LINE);
    ck_assert_ptr_eq(small, large + 3 * PD_MIB + PD_CACHE_LINE);
    ck_assert_int_eq(large[0] | large[3 * PD_MIB] | small[999], 0);
    pd_pages_free(&pages);
    ck_assert_ptr_null(pd_pages_alloc(&pages, 1000));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, small_pieces_only_fill_pages_that_large_ones_opened);
}
