#include "daemon/balance.h"
#include "tests/support/test.h"

#define NOW (10 * PD_SECOND)

static pd_load_gauge gauges[3];

static void report(uint64_t first, uint64_t second, uint64_t third)
{
    pd_load_report(&gauges[0], first, 4, 16, NOW);
    pd_load_report(&gauges[1], second, 5, 16, NOW);
    pd_load_report(&gauges[2], third, 4, 16, NOW);
}

START_TEST(connections_fill_one_worker_before_the_next)
{
    report(30, 0, 0);
    ck_assert_uint_eq(pd_balance_place(gauges, 3, NOW), 0);
    report(90, 30, 0);
    ck_assert_uint_eq(pd_balance_place(gauges, 3, NOW), 1);
    report(90, 95, 70);
    ck_assert_uint_eq(pd_balance_place(gauges, 3, NOW), 2);
}
END_TEST

START_TEST(worker_that_has_long_slept_counts_as_idle)
{
    report(100, 0, 0);
    ck_assert_uint_eq(pd_balance_place(gauges, 3, NOW + PD_SECOND), 0);
}
END_TEST

START_TEST(crowded_worker_sheds_to_a_roomy_one_or_one_with_far_fewer)
{
    size_t target;

    report(100, 90, 0);
    ck_assert_uint_eq(pd_balance_shed(gauges, 3, 0, NOW, &target), 8);
    ck_assert_uint_eq(target, 2);
    pd_load_report(&gauges[0], 100, 4, 1, NOW);
    ck_assert_uint_eq(pd_balance_shed(gauges, 3, 0, NOW, &target), 0);
    report(55, 0, 0);
    ck_assert_uint_eq(pd_balance_shed(gauges, 3, 0, NOW, &target), 0);
    report(100, 80, 80);
    ck_assert_uint_eq(pd_balance_shed(gauges, 3, 0, NOW, &target), 0);
    pd_load_report(&gauges[1], 80, 5, 4, NOW);
    ck_assert_uint_eq(pd_balance_shed(gauges, 3, 0, NOW, &target), 3);
    ck_assert_uint_eq(target, 1);
}
END_TEST

START_TEST(later_of_two_busy_workers_on_one_core_is_told_so)
{
    report(50, 90, 50);
    ck_assert(!pd_balance_shares_core(gauges, 0, NOW) && !pd_balance_shares_core(gauges, 1, NOW));
    ck_assert(pd_balance_shares_core(gauges, 2, NOW));
    report(1, 90, 50);
    ck_assert(!pd_balance_shares_core(gauges, 2, NOW));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, later_of_two_busy_workers_on_one_core_is_told_so);
    tcase_add_test(tests, connections_fill_one_worker_before_the_next);
    tcase_add_test(tests, worker_that_has_long_slept_counts_as_idle);
    tcase_add_test(tests, crowded_worker_sheds_to_a_roomy_one_or_one_with_far_fewer);
}
