#include "loadtest/sweep.h"
#include "tests/support/test.h"

static load_sweep sweep;

/* Against a daemon that meets the objective up to `capacity`, except at the load of a hiccup. Returns 0 for none. */
static double search(double first, double most, double capacity, double hiccup)
{
    sweep = (load_sweep){LOAD_SWEEP_RATE, first, most};
    while (load_sweep_next(&sweep) > 0) {
        double load = load_sweep_next(&sweep);
        load_sweep_add(&sweep, &(load_step){.load = load, .met = load <= capacity && load != hiccup});
    }
    for (size_t i = 1; i < sweep.step_count; i++)
        ck_assert_double_lt(sweep.steps[i - 1].load, sweep.steps[i].load);
    return load_sweep_best(&sweep) ? load_sweep_best(&sweep)->load : 0;
}

START_TEST(any_capacity_is_found_to_five_percent_in_few_steps)
{
    for (uint64_t capacity = 40; capacity < 10000000; capacity += capacity / 3) {
        double best = search(1000, 1e8, (double)capacity, 0);
        ck_assert_double_le(best, (double)capacity);
        ck_assert_double_ge(best * 1.05, (double)capacity);
        ck_assert_uint_le(sweep.step_count, 22);
    }
}
END_TEST

START_TEST(few_connections_are_found_exactly)
{
    for (int capacity = 0; capacity <= 20; capacity++)
        ck_assert_double_eq(search(1, 1e6, capacity, 0), capacity);
}
END_TEST

START_TEST(one_miss_does_not_end_the_climb)
{
    ck_assert_double_eq(search(1, 1e6, 64, 8), 64);
    ck_assert_double_eq(search(1, 1e6, 64, 1), 64);
}
END_TEST

START_TEST(climb_ends_at_the_highest_load_allowed)
{
    ck_assert_double_eq(search(1, 100, 1e6, 0), 100);
    ck_assert_uint_eq(sweep.step_count, 8);
}
END_TEST

START_TEST(hopeless_search_gives_up)
{
    ck_assert_double_eq(search(1e6, 1e8, 0, 0), 0);
    ck_assert_uint_le(sweep.step_count, 8);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, any_capacity_is_found_to_five_percent_in_few_steps);
    tcase_add_test(tests, few_connections_are_found_exactly);
    tcase_add_test(tests, one_miss_does_not_end_the_climb);
    tcase_add_test(tests, climb_ends_at_the_highest_load_allowed);
    tcase_add_test(tests, hopeless_search_gives_up);
}
