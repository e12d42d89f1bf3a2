/* What the elementwise operators share. Integers and booleans of every width are computed on as int64. */
#ifndef PD_ELEMENTS_H
#define PD_ELEMENTS_H

#include "engine/ops/strided.h"

enum { PD_BLOCK = 64 }; /* elements widened at a time */

/* `stride` is in bytes. A uint64 keeps its bits. */
void pd_load_ints(int64_t *wide, const uint8_t *from, ptrdiff_t stride, pd_dtype dtype, size_t count);

/* Wraps around, as C and NumPy do. */
void pd_store_ints(void *to, pd_dtype dtype, const int64_t *wide, size_t count);

static inline bool pd_is_unsigned(pd_dtype dtype)
{
    return dtype == PD_UINT8 || dtype == PD_UINT16 || dtype == PD_UINT32 || dtype == PD_UINT64;
}

/* Rounds towards zero, and saturates. NaN gives the type's least value, as on x86. */
int64_t pd_truncate(double value, pd_dtype dtype);

/* Defines output 0 as the broadcast of the first `input_count` inputs, and carries their axes. */
bool pd_elementwise_output(pd_node *node, size_t input_count, pd_dtype dtype);

/* For a node that lowers to other elementwise ones: carries its inputs' axes to `value`, which becomes its output. */
bool pd_elementwise_result(pd_node *node, pd_value *value);

#endif
