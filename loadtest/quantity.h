/* Numbers and times as people type and read them. Needs the "C" LC_NUMERIC. */
#ifndef LOAD_QUANTITY_H
#define LOAD_QUANTITY_H

#include "common/error.h"

/* Such as 2000, 1e6 or 2.5k; also M for millions. */
bool load_parse_number(const char *text, double least, double most, double *value, pd_error *err);

/* The same, but whole. */
bool load_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *value, pd_error *err);

/* Such as 200us; also ns, ms, s, min and h. At most 1000 hours. */
bool load_parse_time(const char *text, bool bare_is_seconds, uint64_t *ns, pd_error *err);

/* Returned by value, so that the text can be a printf argument. */
typedef struct {
    char text[48];
} load_text;

/* "1,234,567", or with decimals where fewer than three digits would show: "1.25". */
load_text load_format_number(double value);

/* "412 ns", "5.2 us" or "360 ms". */
load_text load_format_time(double ns);

#endif
