/* Reads and writes the elements of tensors as decimal text: exactly, and several times as fast as strtod() and
 * printf().
 *
 * Threads: any. Nothing here allocates. It needs the "C" LC_NUMERIC. */
#ifndef PD_NUMBER_H
#define PD_NUMBER_H

#include "common/error.h"

enum { PD_NUMBER_TEXT_MAX = 24 }; /* as in -2.2250738585072014e-308 */

/* A number as it was written. Integers stay exact. */
typedef struct {
    pd_dtype dtype; /* PD_FLOAT64, PD_INT64 if it is a negative integer, else PD_UINT64 */
    union {
        double real;
        int64_t integer;
        uint64_t natural;
    };
} pd_number;

/* Reads the decimal number that a string starts with, or nan, inf, infinity, true or false in any case.
 * Returns its end; NULL if there is none, or if it is too large for a double. */
const char *pd_number_parse(const char *text, pd_number *number);

/* Writes one element. Refuses a number that the type cannot hold. */
bool pd_number_store(void *to, pd_dtype dtype, pd_number number, pd_error *err);

/* Writes one element as Python's json module would, but a float32 with the fewest digits that read back as it.
 * Returns the end, and adds no NUL. */
char *pd_number_print(char *to, const void *element, pd_dtype dtype);

#endif
