#include <math.h>

#include "common/convert.h"
#include "common/tensor.h"
#include "common/util.h"
#include "tests/support/test.h"

static pd_error err;

static const struct {
    double value;
    pd_dtype to;
    bool fits;
} cases[] = {
    {255, PD_UINT8, true},      {300, PD_UINT8, false},       {0.5, PD_UINT8, false},    {-1, PD_UINT8, false},
    {-128, PD_INT8, true},      {-129, PD_INT8, false},       {NAN, PD_INT32, false},    {-0x1p63, PD_INT64, true},
    {0x1p63, PD_INT64, false},  {0x1p63, PD_UINT64, true},    {1, PD_BOOL, true},        {2, PD_BOOL, false},
    {1e300, PD_FLOAT32, false}, {INFINITY, PD_FLOAT32, true}, {65504, PD_FLOAT16, true}, {70000, PD_FLOAT16, false},
};

START_TEST(value_converts_only_where_it_fits)
{
    uint64_t converted;
    double back;

    ck_assert_int_eq(pd_convert(&converted, cases[_i].to, &cases[_i].value, PD_FLOAT64, 1, &err), cases[_i].fits);
    if (cases[_i].fits) {
        assert_ok(pd_convert(&back, PD_FLOAT64, &converted, cases[_i].to, 1, &err), err);
        ck_assert(back == cases[_i].value);
    } else {
        assert_mentions(err, "cannot hold the value");
    }
}
END_TEST

START_TEST(large_integers_stay_exact)
{
    const int64_t from[] = {7, INT64_MAX - 1};
    uint64_t wide[2];
    int32_t narrow[2];

    assert_ok(pd_convert(wide, PD_UINT64, from, PD_INT64, 2, &err), err);
    ck_assert_uint_eq(wide[1], INT64_MAX - 1);
    ck_assert(!pd_convert(narrow, PD_INT32, from, PD_INT64, 2, &err));
    assert_mentions(err, "9223372036854775806");
}
END_TEST

START_TEST(every_pair_of_types_keeps_a_value_or_refuses_it)
{
    static const pd_dtype types[] = {PD_FLOAT32, PD_FLOAT64, PD_FLOAT16, PD_UINT8, PD_INT8,  PD_UINT16,
                                     PD_INT16,   PD_INT32,   PD_INT64,   PD_BOOL,  PD_UINT64};
    static const double values[] = {0, 1, 2, -1, 0.5, 127, 128, 255, 256, -129, 2048, 0x1p24 + 2, -0x1p40, 1 + 0x1p-30};

    for (size_t pair = 0; pair < PD_COUNT(types) * PD_COUNT(types); pair++) {
        pd_dtype from = types[pair / PD_COUNT(types)], to = types[pair % PD_COUNT(types)];
        for (size_t i = 0; i < PD_COUNT(values); i++) {
            uint64_t source = 0, direct = 0, by_way_of_double = 0;
            double exact;

            if (!pd_convert(&source, from, &values[i], PD_FLOAT64, 1, &err))
                continue;
            assert_ok(pd_convert(&exact, PD_FLOAT64, &source, from, 1, &err), err);

            bool fits = pd_convert(&direct, to, &source, from, 1, &err);
            ck_assert_int_eq(fits, pd_convert(&by_way_of_double, to, &exact, PD_FLOAT64, 1, &err));
            ck_assert(!fits || direct == by_way_of_double);

            double back;
            assert_ok(pd_convert(&back, PD_FLOAT64, &direct, to, 1, &err), err);
            ck_assert(!fits || pd_dtype_is_float(to) || back == exact);
        }
    }
}
END_TEST

START_TEST(every_half_survives_a_round_trip)
{
    for (uint32_t half = 0; half <= UINT16_MAX; half++) {
        float value = pd_half_to_float((uint16_t)half);
        if (!isnan(value) && pd_float_to_half(value) != half)
            ck_abort_msg("%#x came back as %#x", half, pd_float_to_half(value));
    }
    ck_assert_float_eq(pd_half_to_float(0x3C00), 1.0f);
    ck_assert_float_eq(pd_half_to_float(0x0001), 0x1p-24f);
    ck_assert_uint_eq(pd_float_to_half(2049.0f), 0x6800); /* a tie, to even */
    ck_assert_uint_eq(pd_float_to_half(2051.0f), 0x6802);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, value_converts_only_where_it_fits, 0, PD_COUNT(cases));
    tcase_add_test(tests, large_integers_stay_exact);
    tcase_add_test(tests, every_pair_of_types_keeps_a_value_or_refuses_it);
    tcase_add_test(tests, every_half_survives_a_round_trip);
}
