#include <stdlib.h>

#include "common/histogram.h"
#include "common/util.h"
#include "tests/support/test.h"

static pd_histogram whole, halves[2];

static void empty_all(void)
{
    memset(&whole, 0, sizeof whole);
    memset(halves, 0, sizeof halves);
}

static uint64_t any_size(uint64_t *seed)
{
    uint64_t bits = next_random(seed);

    return bits >> next_random(seed) % 64;
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

START_TEST(buckets_tile_every_value)
{
    size_t wrong = 0;

    for (size_t bucket = 0; bucket < PD_HISTOGRAM_BUCKETS; bucket++) {
        uint64_t low = pd_histogram_bucket_low(bucket);
        wrong += pd_histogram_bucket(low) != bucket || (bucket > 0 && pd_histogram_bucket(low - 1) != bucket - 1);
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(pd_histogram_bucket_low(0), 0);
    ck_assert_uint_eq(pd_histogram_bucket(UINT64_MAX), PD_HISTOGRAM_BUCKETS - 1);
}
END_TEST

START_TEST(percentiles_match_a_sorted_list)
{
    static uint64_t values[10000];
    uint64_t seed = 1;

    for (size_t i = 0; i < PD_COUNT(values); i++)
        pd_histogram_record(&whole, values[i] = any_size(&seed));
    qsort(values, PD_COUNT(values), sizeof *values, ascending);
    for (size_t permille = 1; permille <= 1000; permille++) {
        uint64_t exact = values[10 * permille - 1], got = pd_histogram_percentile(&whole, (double)permille / 10);
        ck_assert_uint_le(PD_MAX(got, exact) - PD_MIN(got, exact), exact / 512);
    }
    ck_assert_uint_eq(pd_histogram_percentile(&whole, 100), values[PD_COUNT(values) - 1]);
}
END_TEST

START_TEST(one_outlier_in_a_thousand_is_beyond_p999)
{
    for (size_t i = 0; i < 999; i++)
        pd_histogram_record(&whole, 400);
    pd_histogram_record(&whole, 1000400);

    ck_assert_uint_eq(pd_histogram_percentile(&whole, 0), 400);
    ck_assert_uint_eq(pd_histogram_percentile(&whole, 99.9), 400);
    ck_assert_uint_eq(pd_histogram_percentile(&whole, 99.91), 1000400);
    ck_assert_double_eq(pd_histogram_mean(&whole), 1400);
}
END_TEST

START_TEST(merging_equals_recording_in_one)
{
    uint64_t seed = 2;

    for (size_t i = 0; i < 1000; i++) {
        uint64_t value = any_size(&seed) >> 24; /* small enough for the sums to be exact */
        pd_histogram_record(&whole, value);
        pd_histogram_record(&halves[i % 2], value);
    }
    pd_histogram_merge(&halves[0], &halves[1]);
    ck_assert_mem_eq(&halves[0], &whole, sizeof whole);
}
END_TEST

START_TEST(empty_histogram_reports_zeros)
{
    ck_assert_uint_eq(pd_histogram_percentile(&whole, 99), 0);
    ck_assert_double_eq(pd_histogram_mean(&whole), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, empty_all, NULL);
    tcase_add_test(tests, buckets_tile_every_value);
    tcase_add_test(tests, percentiles_match_a_sorted_list);
    tcase_add_test(tests, one_outlier_in_a_thousand_is_beyond_p999);
    tcase_add_test(tests, merging_equals_recording_in_one);
    tcase_add_test(tests, empty_histogram_reports_zeros);
}
