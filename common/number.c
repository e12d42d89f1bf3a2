#include "common/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/convert.h"
#include "common/tensor.h"
#include "common/util.h"

/* `digits` times ten to the `exponent`. */
typedef struct {
    uint64_t digits;
    int64_t exponent;
} decimal;

#define TEN_POWERS(start) \
    start##0L, start##1L, start##2L, start##3L, start##4L, start##5L, start##6L, start##7L, start##8L, start##9L

/* Enough for any float32. Multiplying by an inverse is quicker than dividing. */
static const long double powers[] = {TEN_POWERS(1e0), TEN_POWERS(1e1), TEN_POWERS(1e2), TEN_POWERS(1e3),
                                     TEN_POWERS(1e4), TEN_POWERS(1e5), TEN_POWERS(1e6)};
static const long double inverse_powers[PD_COUNT(powers)] = {TEN_POWERS(1e-0), TEN_POWERS(1e-1), TEN_POWERS(1e-2),
                                                             TEN_POWERS(1e-3), TEN_POWERS(1e-4), TEN_POWERS(1e-5),
                                                             TEN_POWERS(1e-6)};

static bool has_power(int64_t exponent)
{
    return (size_t)imaxabs(exponent) < PD_COUNT(powers);
}

static long double scale(long double value, int64_t exponent)
{
    if (!has_power(exponent))
        return value * powl(10, (long double)exponent);
    return value * (exponent < 0 ? inverse_powers[-exponent] : powers[exponent]);
}

/* Both operands are exact as doubles, so the one rounding is the right one. */
static bool round_short(decimal number, double *value)
{
    static const double exact_powers[] = {TEN_POWERS(1e0), TEN_POWERS(1e1)};

    if (number.digits >> DBL_MANT_DIG || (size_t)-number.exponent >= PD_COUNT(exact_powers))
        return false;
    *value = (double)(int64_t)number.digits / exact_powers[-number.exponent];
    return true;
}

/* A long double has 11 bits to spare, and three roundings here cost it under two. If both ends of that doubt round to
 * one double, so does the true value. About one number in 200 is left to strtod(). */
static bool round_long(decimal number, double *value)
{
    if (!has_power(number.exponent))
        return false;

    const long double near = scale(number.digits, number.exponent);
    *value = (double)(near * (1 - 0x1p-62L));
    return *value == (double)(near * (1 + 0x1p-62L));
}

static bool round_quickly(decimal number, double *value)
{
    return round_short(number, value) || round_long(number, value);
}

/* ---- Reading ---- */

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static const char *read_digits(const char *at, uint64_t *digits, bool *has_overflowed)
{
    for (; is_digit(*at); at++) {
        const unsigned digit = (unsigned)*at - '0';

        if (*digits >= UINT64_MAX / 10)
            *has_overflowed |= *digits > UINT64_MAX / 10 || digit > UINT64_MAX % 10;
        *digits = *digits * 10 + digit;
    }
    return at;
}

static const char *read_exponent(const char *at, decimal *number, bool *has_overflowed)
{
    uint64_t size = 0;

    if (*at != 'e' && *at != 'E')
        return at;

    const char *start = at + 1 + (at[1] == '-' || at[1] == '+'), *end = read_digits(start, &size, has_overflowed);
    if (size > INT32_MAX)
        *has_overflowed = true;
    else
        number->exponent += at[1] == '-' ? -(int64_t)size : (int64_t)size;
    return end > start ? end : at;
}

static const char *read_word(const char *text, const char *at, pd_number *number)
{
    static const struct {
        const char *word;
        double value;
    } words[] = {{"nan", NAN}, {"infinity", INFINITY}, {"inf", INFINITY}, {"true", 1}, {"false", 0}};

    for (size_t i = 0; i < PD_COUNT(words); i++) {
        const size_t length = strlen(words[i].word);

        if (strncasecmp(isfinite(words[i].value) ? text : at, words[i].word, length) == 0) {
            *number = (pd_number){PD_FLOAT64, .real = *text == '-' ? -words[i].value : words[i].value};
            return at + length;
        }
    }
    return NULL;
}

static bool make_integer(uint64_t digits, bool is_negative, pd_number *number)
{
    *number = (pd_number){is_negative ? PD_INT64 : PD_UINT64, .natural = is_negative ? -digits : digits};
    return !is_negative || number->integer < 0; /* else it is minus zero, or too large */
}

const char *pd_number_parse(const char *text, pd_number *number)
{
    const char *start = text + (*text == '-' || *text == '+');
    bool has_overflowed = false;
    decimal read = {0};
    double size;

    if (!is_digit(start[*start == '.']))
        return read_word(text, start, number);

    const char *point = read_digits(start, &read.digits, &has_overflowed), *end = point;
    if (*point == '.') {
        end = read_digits(point + 1, &read.digits, &has_overflowed);
        read.exponent = point + 1 - end;
    }
    end = read_exponent(end, &read, &has_overflowed);
    if (end == point && !has_overflowed && make_integer(read.digits, *text == '-', number))
        return end;
    if (has_overflowed || !round_quickly(read, &size))
        size = strtod(start, NULL);
    *number = (pd_number){PD_FLOAT64, .real = copysign(size, 1 - 2 * (*text == '-'))}; /* signs defy prediction */
    return isinf(size) ? NULL : end;
}

bool pd_number_store(void *to, pd_dtype dtype, pd_number number, pd_error *err)
{
    if (dtype == PD_FLOAT32 && number.dtype == PD_FLOAT64 && fabs(number.real) <= FLT_MAX) { /* nearly always */
        memcpy(to, &(float){(float)number.real}, sizeof(float));
        return true;
    }
    if (!pd_convert(to, dtype, &number.natural, number.dtype, 1, err))
        return false;

    /* Reading it as a double may have rounded it to another integer. */
    return number.dtype != PD_FLOAT64 || pd_dtype_is_float(dtype) || fabs(number.real) < 0x1p53 ||
           pd_fail(err, PD_BAD_INPUT, "%g is not exact; write it as a plain integer that %s can hold", number.real,
                   pd_dtype_name(dtype));
}

/* ---- Writing ---- */

static bool reads_back(decimal number, double value, bool is_double)
{
    char text[48];
    double read;

    if (!round_quickly(number, &read)) {
        snprintf(text, sizeof text, "%" PRIu64 "e%" PRId64, number.digits, number.exponent);
        read = strtod(text, NULL);
    }
    return (is_double ? read : (float)read) == value;
}

/* Starts with as many digits as the type always keeps, which covers every shorter form. `value` is positive. */
static decimal shorten(double value, bool is_double)
{
    const int64_t magnitude = (int64_t)floor((ilogb(value) + 1) * (M_LN2 / M_LN10)); /* or one too large */
    const bool is_subnormal = value < (is_double ? DBL_MIN : FLT_MIN);
    decimal number = {.exponent = magnitude + 2 - (is_subnormal ? 1 : is_double ? DBL_DIG : FLT_DIG)};

    do {
        number.exponent--;
        number.digits = (uint64_t)llrintl(scale(value, -number.exponent));
    } while (!reads_back(number, value, is_double));
    for (; number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;
    return number;
}

static char *print_digits(char *to, uint64_t value)
{
    char text[20], *end = text + sizeof text, *start = end;

    do
        *--start = (char)('0' + value % 10);
    while (value /= 10);
    return mempcpy(to, start, (size_t)(end - start));
}

/* The point goes after `whole` digits, with zeros added on whichever side needs them. */
static char *place_point(char *to, const char *digits, int64_t count, int64_t whole)
{
    for (int64_t i = PD_MIN(whole - 1, 0); i < PD_MAX(whole + 1, count); i++) {
        if (i == whole)
            *to++ = '.';
        *to++ = (char)(i >= 0 && i < count ? digits[i] : '0');
    }
    return to;
}

static char *print_decimal(char *to, decimal number)
{
    char digits[20];
    const int64_t count = print_digits(digits, number.digits) - digits, power = count - 1 + number.exponent;

    if (power >= -4 && power < 16)
        return place_point(to, digits, count, power + 1);
    to = count > 1 ? place_point(to, digits, count, 1) : mempcpy(to, digits, 1);
    *to++ = 'e';
    *to++ = power < 0 ? '-' : '+';
    if (imaxabs(power) < 10)
        *to++ = '0';
    return print_digits(to, (uint64_t)imaxabs(power));
}

static char *print_word(char *to, const char *word)
{
    return mempcpy(to, word, strlen(word));
}

static char *print_real(char *to, double value, bool is_double)
{
    if (isnan(value))
        return print_word(to, "NaN");
    if (signbit(value))
        *to++ = '-';
    if (isinf(value))
        return print_word(to, "Infinity");
    return print_decimal(to, value == 0 ? (decimal){0} : shorten(fabs(value), is_double));
}

char *pd_number_print(char *to, const void *element, pd_dtype dtype)
{
    pd_number wide = {pd_dtype_is_float(dtype) ? PD_FLOAT64 : dtype == PD_UINT64 ? PD_UINT64 : PD_INT64};
    pd_error unused; /* widening cannot fail */

    if (wide.dtype == dtype)
        memcpy(&wide.natural, element, sizeof wide.natural);
    else
        pd_convert(&wide.natural, wide.dtype, element, dtype, 1, &unused);
    if (wide.dtype == PD_FLOAT64)
        return print_real(to, wide.real, dtype == PD_FLOAT64);
    if (dtype == PD_BOOL)
        return print_word(to, wide.integer ? "true" : "false");
    if (wide.dtype == PD_INT64 && wide.integer < 0)
        return print_digits(print_word(to, "-"), -wide.natural);
    return print_digits(to, wide.natural);
}
