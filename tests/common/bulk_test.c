#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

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

static bool is_mapped(void *page)
{
    return msync(page, 1, MS_ASYNC) == 0;
}

START_TEST(spares_outlast_a_buffer_but_not_a_block_of_another_size)
{
    int spares = 0;
    uint8_t *block = pd_bulk_alloc(SIZE), *last_page = block + PD_HUGE_PAGE;

    pd_bulk_keep_spares(count_spare, &spares);
    pd_bulk_release(block, SIZE);
    free(pd_bulk_malloc(2 * SIZE));
    ck_assert(is_mapped(block) && is_mapped(last_page));

    uint8_t *other = pd_bulk_reserve(PD_HUGE_PAGE);
    pd_bulk_keep_spares(NULL, NULL);
    pd_bulk_release(other, PD_HUGE_PAGE);
    ck_assert(!is_mapped(block) && !is_mapped(last_page) && !is_mapped(other));
}
END_TEST

START_TEST(a_block_has_no_pages_yet_even_if_the_heap_has_a_hole_for_it)
{
    enum { PIECES = 128, PIECE = 64 * 1024 };
    void *pieces[PIECES];
    unsigned char is_resident;

    for (size_t i = 0; i < PIECES; i++)
        pieces[i] = pd_bulk_malloc(PIECE);
    for (size_t i = 0; i < PIECES - 1; i++)
        free(pieces[i]);

    uint8_t *block = pd_bulk_reserve(PD_HUGE_PAGE);
    ck_assert_int_eq(mincore(block + PD_HUGE_PAGE / 2, 1, &is_resident), 0);
    ck_assert_int_eq(is_resident & 1, 0);
    pd_bulk_release(block, PD_HUGE_PAGE);
    free(pieces[PIECES - 1]);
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
    tcase_add_test(tests, spares_outlast_a_buffer_but_not_a_block_of_another_size);
    tcase_add_test(tests, a_block_has_no_pages_yet_even_if_the_heap_has_a_hole_for_it);
    tcase_add_test(tests, a_small_block_is_no_spare);
}
