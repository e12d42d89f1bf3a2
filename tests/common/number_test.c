#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/number.h"
#include "common/util.h"
#include "tests/support/test.h"

enum { TRIALS = 20000 };

static const char *printed(const void *element, pd_dtype dtype)
{
    static char text[PD_NUMBER_TEXT_MAX + 1];

    *pd_number_print(text, element, dtype) = '\0';
    return text;
}

static void check_like_strtod(const char *text)
{
    pd_number number;
    char *end;
    const double expected = strtod(text, &end);

    if (pd_number_parse(text, &number) != end || number.dtype != PD_FLOAT64 || number.real != expected ||
        !signbit(number.real) != !signbit(expected))
        ck_abort_msg("%s is read as %a", text, number.real);
}

START_TEST(reals_are_read_as_strtod_reads_them)
{
    static const char *const texts[] = {
        "-0",     "+.5",       "5.",    "1.5e",   "1.e+2x", "9007199254740993.0",   "1e23",
        "1e-999", "-Infinity", "INFor", "5e-324", "0e9999", "18446744073709551616", "1e-99999999999999999999",
    };
    uint64_t seed = 1;
    char text[64];

    for (size_t i = 0; i < PD_COUNT(texts); i++)
        check_like_strtod(texts[i]);
    for (size_t i = 0; i < TRIALS; i++) {
        const double below = ldexp((double)next_random(&seed), (int)(i % 500) - 300);
        snprintf(text, sizeof text, "%.*e", (int)(i % 21), -below);
        check_like_strtod(text);
        snprintf(text, sizeof text, "%.18Le", ((long double)below + nextafter(below, INFINITY)) / 2); /* nearly a tie */
        check_like_strtod(text);
    }
}
END_TEST

START_TEST(what_is_no_number_is_refused)
{
    static const char *const texts[] = {"", "-", ".", "e5", " 1", "-true", "--1", "1e999", "1e99999999999999999999"};
    pd_number number;

    for (size_t i = 0; i < PD_COUNT(texts); i++)
        ck_assert_msg(!pd_number_parse(texts[i], &number), "\"%s\" is read", texts[i]);
}
END_TEST

static const struct {
    const char *text;
    pd_dtype dtype;
} spellings[] = {
    {"-9223372036854775808", PD_INT64},
    {"18446744073709551615", PD_UINT64},
    {"-128", PD_INT8},
    {"true", PD_BOOL},
    {"-0.0", PD_FLOAT32},
    {"0.1", PD_FLOAT32},
    {"0.0001", PD_FLOAT32},
    {"1.5e-05", PD_FLOAT32},
    {"1200.0", PD_FLOAT32},
    {"1e+16", PD_FLOAT32},
    {"1e-45", PD_FLOAT32},
    {"3.4028235e+38", PD_FLOAT32},
    {"NaN", PD_FLOAT32},
    {"-Infinity", PD_FLOAT16},
    {"5e-324", PD_FLOAT64},
    {"-2.2250738585072014e-308", PD_FLOAT64},
    {"1.7976931348623157e+308", PD_FLOAT64},
};

START_TEST(elements_are_spelled_as_in_python)
{
    for (size_t i = 0; i < PD_COUNT(spellings); i++) {
        uint64_t element;
        pd_number number;
        pd_error err;

        ck_assert_str_eq(pd_number_parse(spellings[i].text, &number), "");
        ck_assert(pd_number_store(&element, spellings[i].dtype, number, &err));
        ck_assert_str_eq(printed(&element, spellings[i].dtype), spellings[i].text);
    }
}
END_TEST

static double shortest_by_printf(float value)
{
    char text[32];

    for (int digits = 1;; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((float)strtod(text, NULL) == value)
            return strtod(text, NULL);
    }
}

START_TEST(floats_read_back_from_the_fewest_digits)
{
    uint64_t seed = 2;

    for (size_t i = 0; i < TRIALS; i++) {
        const union {
            uint64_t bits;
            double wide;
            float narrow;
        } value = {next_random(&seed)};

        if (isfinite(value.wide) && strtod(printed(&value, PD_FLOAT64), NULL) != value.wide)
            ck_abort_msg("%a is written as %s", value.wide, printed(&value, PD_FLOAT64));
        if (isfinite(value.narrow) && strtod(printed(&value, PD_FLOAT32), NULL) != shortest_by_printf(value.narrow))
            ck_abort_msg("%a is written as %s", value.narrow, printed(&value, PD_FLOAT32));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reals_are_read_as_strtod_reads_them);
    tcase_add_test(tests, what_is_no_number_is_refused);
    tcase_add_test(tests, elements_are_spelled_as_in_python);
    tcase_add_test(tests, floats_read_back_from_the_fewest_digits);
}
