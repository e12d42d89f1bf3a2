#include "http/exposition.h"
#include "tests/support/test.h"

static pd_pool pool;
static pd_http_buffer text = {&pool};
static pd_exposition page = {&text, "m"};

static void assert_page(const char *expected)
{
    pd_put_bytes(&text, "", 1);
    ck_assert_str_eq(text.data, expected);
    pd_http_buffer_clear(&text);
    pd_pool_trim(&pool);
}

START_TEST(label_stays_text)
{
    pd_expose_count(&page, PD_LABELS({"a", "\"} 1\nforged{b=\"\\"}, {"c", "é"}), UINT64_MAX);
    assert_page("m{a=\"\\\"} 1\\nforged{b=\\\"\\\\\",c=\"é\"} 18446744073709551615\n");
}
END_TEST

START_TEST(bucket_includes_its_bound_and_those_before)
{
    const pd_ladder ladder = pd_ladder_between(4, 16, true);
    pd_spread spread = {0};

    pd_spread_record(&spread, PD_TICK_NS, 0, 1);
    pd_spread_record(&spread, PD_TICK_NS, 1000, 17);
    pd_spread_record(&spread, PD_TICK_NS, 1001, 1);
    pd_spread_record(&spread, PD_TICK_NS, 499999981999, 1);
    pd_expose_spread(&page, (pd_label){"a", "b"}, &spread, &ladder);
    assert_page("m_bucket{a=\"b\",le=\"5e-07\"} 1\n"
                "m_bucket{a=\"b\",le=\"1e-06\"} 18\n"
                "m_bucket{a=\"b\",le=\"2e-06\"} 19\n"
                "m_bucket{a=\"b\",le=\"+Inf\"} 20\n"
                "m_sum{a=\"b\"} 500.0\n"
                "m_count{a=\"b\"} 20\n");
}
END_TEST

START_TEST(bounds_part_the_buckets_and_are_within_a_quarter_of_each_other)
{
    for (size_t bucket = 0; bucket + 1 < PD_SPREAD_BUCKETS; bucket++) {
        uint64_t bound = pd_spread_bound(bucket);
        pd_spread spread = {0};

        pd_spread_record(&spread, PD_TICK_NS, bound * PD_TICK_NS, 1);
        pd_spread_record(&spread, PD_TICK_NS, bound * PD_TICK_NS + 1, 2);
        ck_assert_uint_eq(spread.buckets[bucket], 1);
        ck_assert_uint_eq(spread.buckets[bucket + 1], 2);
        ck_assert_uint_le(pd_spread_bound(bucket + 1) - bound, PD_MAX(bound / 4, 1));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, label_stays_text);
    tcase_add_test(tests, bucket_includes_its_bound_and_those_before);
    tcase_add_test(tests, bounds_part_the_buckets_and_are_within_a_quarter_of_each_other);
}
