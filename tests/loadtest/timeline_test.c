#include "common/clock.h"
#include "loadtest/timeline.h"
#include "tests/support/test.h"

START_TEST(runs_of_different_lengths_merge_as_if_recorded_in_one)
{
    static const uint64_t durations_ns[] = {PD_SECOND, 60 * PD_SECOND};
    static load_timeline parts[2], whole;
    uint64_t seed = 1;

    memset(parts, 0, sizeof parts);
    memset(&whole, 0, sizeof whole);
    load_timeline_cover(&whole, durations_ns[1]);
    for (size_t part = 0; part < 2; part++) {
        load_timeline_cover(&parts[part], durations_ns[part]);
        for (size_t i = 0; i < 1000; i++) {
            uint64_t at_ns = next_random(&seed) % durations_ns[part], latency_ns = next_random(&seed) >> i % 64;
            load_timeline_record(&parts[part], at_ns, latency_ns);
            load_timeline_record(&whole, at_ns, latency_ns);
        }
    }
    load_timeline_merge(&parts[_i], &parts[1 - _i]);
    ck_assert(memcmp(&parts[_i], &whole, sizeof whole) == 0);
}
END_TEST

START_TEST(percentiles_of_a_span_are_right_to_a_thirty_second)
{
    static load_timeline timeline;

    for (uint64_t i = 1; i <= 100; i++)
        load_timeline_record(&timeline, 0, 777 * i);
    for (int percent = 1; percent <= 100; percent++)
        ck_assert_double_eq_tol((double)load_span_percentile(timeline.spans, percent), 777 * percent,
                                777.0 * percent / 32);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, runs_of_different_lengths_merge_as_if_recorded_in_one, 0, 2);
    tcase_add_test(tests, percentiles_of_a_span_are_right_to_a_thirty_second);
}
