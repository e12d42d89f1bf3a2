#include "common/pool.h"
#include "tests/support/test.h"

static alignas(PD_CACHE_LINE) uint8_t slab[64 * 1024];

START_TEST(blocks_never_overlap_and_all_come_back)
{
    pd_pool pool = {.slab = {slab, sizeof slab}};
    pd_bytes held[64] = {0};
    uint64_t seed = 1;

    for (size_t i = 0; i < 5000 + PD_COUNT(held); i++) {
        size_t slot = i < 5000 ? next_random(&seed) % PD_COUNT(held) : i - 5000;
        pd_bytes *block = &held[slot];

        ck_assert(!block->data || (block->data[0] == slot && block->data[block->size - 1] == slot));
        pd_pool_release(&pool, block->data);
        if (i < 5000) {
            block->size = 1 + next_random(&seed) % ((size_t)1 << next_random(&seed) % 16);
            block->data = memset(pd_pool_take(&pool, block->size), (int)slot, block->size);
        }
    }
    ck_assert_uint_eq(pool.in_use, 0);
    ck_assert_uint_gt(pool.spare_bytes, 0);
    pd_pool_trim(&pool);
    ck_assert_uint_eq(pool.spare_bytes, 0);
}
END_TEST

START_TEST(block_is_reused_only_after_its_last_reference)
{
    pd_pool pool = {.slab = {slab, sizeof slab}};
    void *block = pd_pool_retain(pd_pool_take(&pool, 100));

    pd_pool_release(&pool, block);
    ck_assert_ptr_ne(pd_pool_take(&pool, 100), block);
    pd_pool_release(&pool, block);
    ck_assert_ptr_eq(pd_pool_take(&pool, 90), block);
}
END_TEST

START_TEST(ageing_keeps_the_blocks_that_are_still_used)
{
    const size_t size = (size_t)100 << 7 * _i;
    pd_pool pool = {0};
    void *used = pd_pool_take(&pool, size), *unused = pd_pool_take(&pool, size);

    pd_pool_release(&pool, unused);
    for (int i = 0; i < 3; i++) {
        pd_pool_release(&pool, used);
        ck_assert(pd_pool_age(&pool) == (i == 1));
        used = pd_pool_take(&pool, size);
        ck_assert_uint_eq(pool.spare_bytes, i == 0 ? pd_pool_footprint(used) : 0);
    }
    pd_pool_release(&pool, used);
    pd_pool_trim(&pool);
}
END_TEST

START_TEST(what_a_burst_took_is_given_back_while_the_slab_serves_the_rest)
{
    pd_pool pool = {.slab = {slab, sizeof slab}};
    void *burst[200];

    for (size_t i = 0; i < PD_COUNT(burst); i++)
        burst[i] = pd_pool_take(&pool, 1000);
    for (size_t i = 0; i < PD_COUNT(burst); i++)
        pd_pool_release(&pool, burst[i]);
    ck_assert_uint_eq(pool.spare_bytes, PD_COUNT(burst) * PD_KIB - sizeof slab);
    for (int i = 0; i < 2; i++) {
        pd_pool_release(&pool, pd_pool_take(&pool, 1000));
        pd_pool_age(&pool);
    }
    ck_assert_uint_eq(pool.spare_bytes, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, blocks_never_overlap_and_all_come_back);
    tcase_add_test(tests, block_is_reused_only_after_its_last_reference);
    tcase_add_loop_test(tests, ageing_keeps_the_blocks_that_are_still_used, 0, 3);
    tcase_add_test(tests, what_a_burst_took_is_given_back_while_the_slab_serves_the_rest);
}
