#include "loadtest/quantity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NS 3.6e15

typedef struct {
    const char *name;
    double scale;
} unit;

static const unit multiples[] = {{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {0}};

static const unit time_units[] = {
    {"", 1e9},     {"ns", 1},     {"us", 1e3}, {"\u00b5s", 1e3}, {"\u03bcs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10},
    {"min", 6e10}, {"h", 3.6e12}, {0},
};

/* NaN unless the text is a number and one of the units. */
static double parse_scaled(const char *text, const unit units[])
{
    char *rest;
    double value = strtod(text, &rest);

    for (; rest != text && units->name; units++)
        if (strcmp(rest + strspn(rest, " "), units->name) == 0)
            return value * units->scale;
    return NAN;
}

bool load_parse_number(const char *text, double least, double most, double *value, pd_error *err)
{
    *value = parse_scaled(text, multiples);
    return (*value >= least && *value <= most) ||
           pd_fail(err, PD_BAD_SETTING, "expected a number from %.15g to %.15g, not \"%s\"", least, most, text);
}

bool load_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *value, pd_error *err)
{
    double number;

    if (!load_parse_number(text, (double)least, (double)most, &number, err))
        return false;
    *value = (uint64_t)llround(number);
    return fabs(number - (double)*value) < 1e-6 || /* 1.1k is a hair off 1100 */
           pd_fail(err, PD_BAD_SETTING, "expected a whole number, not \"%s\"", text);
}

bool load_parse_time(const char *text, bool bare_is_seconds, uint64_t *ns, pd_error *err)
{
    double value = parse_scaled(text, time_units);

    if (!(value >= 0 && value <= LONGEST_NS))
        return pd_fail(err, PD_BAD_SETTING, "expected a time such as 200us, 1.5ms or 10s, up to 1000h, not \"%s\"",
                       text);
    if (value > 0 && !bare_is_seconds && isnan(parse_scaled(text, time_units + 1)))
        return pd_fail(err, PD_BAD_SETTING, "\"%s\" needs a unit, as in %sus or %sms", text, text, text);
    *ns = (uint64_t)llround(value);
    return true;
}

load_text load_format_number(double value)
{
    load_text digits, grouped = {0};
    size_t length = 0;

    if (value < 100) {
        snprintf(digits.text, sizeof digits.text, "%.3g", value);
        return digits;
    }
    snprintf(digits.text, sizeof digits.text, "%.0f", fmin(value, 1e30));
    for (const char *digit = digits.text; *digit; digit++) {
        if (length > 0 && strlen(digit) % 3 == 0)
            grouped.text[length++] = ',';
        grouped.text[length++] = *digit;
    }
    return grouped;
}

load_text load_format_time(double ns)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    size_t at = 0;
    load_text time;

    for (; at < 3 && ns >= 999.5; at++)
        ns /= 1000;
    snprintf(time.text, sizeof time.text, "%.40s %s", load_format_number(ns).text, names[at]);
    return time;
}
