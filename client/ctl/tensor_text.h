/* Prints a tensor as nested lists, which can be read back as an input. */
#ifndef PD_TENSOR_TEXT_H
#define PD_TENSOR_TEXT_H

#include <stdio.h>

#include "common/predictd_types.h"

/* Floats get the fewest digits that read back exactly. NaN and Infinity are spelled as Python's json module does. */
void pd_tensor_print(FILE *stream, const pd_tensor *tensor, bool row_per_line);

#endif
