/* Converts elements from one type to another without losing data silently. */
#ifndef PD_CONVERT_H
#define PD_CONVERT_H

#include "common/error.h"

/* Rounding to the nearest float is accepted. A finite value too large for a
 * float type, or one that an integer or boolean type cannot hold exactly, is
 * PD_BAD_INPUT. Neither buffer needs to be aligned; they must not overlap. */
bool pd_convert(void *to, pd_dtype to_type, const void *from, pd_dtype from_type, size_t count, pd_error *err);

float pd_half_to_float(uint16_t half);

/* Rounds to nearest, ties to even. */
uint16_t pd_float_to_half(float value);

#endif
