#include "loadtest/objective.h"
#include "loadtest/quantity.h"
#include "tests/support/test.h"

static pd_error err;

START_TEST(times_are_read_in_every_unit)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {{"400ns", 400},         {"200us", 200000},     {"200 \u00b5s", 200000},
                 {"1.5ms", 1500000},     {"0.3", 300000000},    {"2s", 2000000000},
                 {"2min", 120000000000}, {"1h", 3600000000000}, {"0", 0}};
    uint64_t ns;

    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_ok(load_parse_time(cases[i].text, true, &ns, &err), err);
        ck_assert_uint_eq(ns, cases[i].ns);
    }
}
END_TEST

START_TEST(doubtful_text_is_refused)
{
    static const char *const cases[] = {"", "ms", "-1", "nan", "inf", "1e30", "1,5", "1,000", "5 parsecs", "3msx"};
    uint64_t value;

    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        ck_assert_msg(!load_parse_time(cases[i], true, &value, &err), "took the time \"%s\"", cases[i]);
        ck_assert_msg(!load_parse_count(cases[i], 0, 10000, &value, &err), "took the count \"%s\"", cases[i]);
    }
    ck_assert(!load_parse_time("200", false, &value, &err));
    assert_mentions(err, "needs a unit");
    ck_assert(!load_parse_count("1.5", 0, 10, &value, &err));
    assert_mentions(err, "whole");
}
END_TEST

START_TEST(counts_may_be_in_thousands)
{
    uint64_t count;

    assert_ok(load_parse_count("1.1k", 0, 10000, &count, &err), err);
    ck_assert_uint_eq(count, 1100);
}
END_TEST

START_TEST(figures_keep_three_digits_across_units)
{
    ck_assert_str_eq(load_format_time(412).text, "412 ns");
    ck_assert_str_eq(load_format_time(999.7).text, "1 us");
    ck_assert_str_eq(load_format_time(5249).text, "5.25 us");
    ck_assert_str_eq(load_format_time(3.6e12).text, "3,600 s");
    ck_assert_str_eq(load_format_number(99.97).text, "100");
    ck_assert_str_eq(load_format_number(1234567.8).text, "1,234,568");
}
END_TEST

START_TEST(percentiles_are_read_in_every_spelling)
{
    static const char *const texts[] = {"p99=1us", "p99.9<1us", "p999<=1us", "p9999=1us",
                                        "max=1us", "p100=1us",  "p9=1us"};
    static const double percents[] = {99, 99.9, 99.9, 99.99, 100, 100, 9};
    static const char *const wrong[] = {"p99", "p99=", "99=1us", "p=1us", "p0=1us", "p101=1us", "p9x=1us", "p99=200"};
    load_objective objective = {0};

    for (size_t i = 0; i < PD_COUNT(texts); i++) {
        assert_ok(load_objective_add(&objective, texts[i], &err), err);
        ck_assert_double_eq_tol(objective.limits[i].percent, percents[i], 1e-9);
        ck_assert_uint_eq(objective.limits[i].latency_ns, 1000);
    }
    for (size_t i = 0; i < PD_COUNT(wrong); i++)
        ck_assert_msg(!load_objective_add(&(load_objective){0}, wrong[i], &err), "took \"%s\"", wrong[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, times_are_read_in_every_unit);
    tcase_add_test(tests, doubtful_text_is_refused);
    tcase_add_test(tests, counts_may_be_in_thousands);
    tcase_add_test(tests, figures_keep_three_digits_across_units);
    tcase_add_test(tests, percentiles_are_read_in_every_spelling);
}
