/* Pieces that the operators which lower themselves to others have in common.
 *
 * Like pd_emit, each accepts the NULL of an earlier failure and gives NULL. */
#ifndef PD_LOWERING_H
#define PD_LOWERING_H

#include "engine/op.h"

/* A shape seen around one axis. */
typedef struct {
    size_t outer, length, inner;
} pd_around;

pd_around pd_around_axis(const pd_shape *shape, size_t axis);

/* The set of axes [from, to), as bits. */
static inline unsigned pd_axis_range(size_t from, size_t to)
{
    return from < to ? (1U << to) - (1U << from) : 0;
}

/* How many rows of this many elements a step takes between calls to pd_worked. */
static inline size_t pd_rows_per_slice(size_t length)
{
    return 8192 / (length + 1) + 1;
}

/* Refuses a rank above PD_MAX_RANK. */
bool pd_append_dims(pd_node *node, pd_shape *shape, const int64_t *dims, size_t count);

/* Refuses a value that would make a tensor of this shape larger. */
bool pd_require_broadcast(pd_node *node, const char *name, const pd_value *value, const pd_shape *shape);

/* The axes that a list names, in its order, or all of them if it is empty. Refuses as pd_axes does. */
bool pd_listed_axes(pd_node *node, pd_ints list, size_t rank, size_t axes[PD_MAX_RANK], size_t *count);

/* Moves a set of axes to the end, in their order, and back. */
pd_value *pd_move_axes_last(pd_node *node, pd_value *x, unsigned axes);
pd_value *pd_move_axes_back(pd_node *node, pd_value *x, unsigned axes);

/* x as float32 or int64, with its elements in the same order of size, and back. */
pd_value *pd_to_ordered(pd_node *node, pd_value *x);
pd_value *pd_from_ordered(pd_node *node, pd_value *x, pd_dtype dtype);

/* x as float32 or int64, in which sums and products wrap as they would in x's type. */
pd_value *pd_to_wide(pd_node *node, pd_value *x);

/* A scalar constant. */
pd_value *pd_constant_of(pd_node *node, pd_dtype dtype, int64_t value);

/* The int64 constant 0, 1, ... count - 1, with `trailing_axes` more axes of size 1. */
pd_value *pd_count_up(pd_node *node, int64_t count, size_t trailing_axes);

/* Emits a reduction, such as "ReduceSum", over a set of axes, which it keeps. */
pd_value *pd_reduce(pd_node *node, const char *op, pd_value *x, unsigned axes);

pd_value *pd_slice_axis(pd_node *node, pd_value *x, size_t axis, int64_t start, int64_t end);
pd_value *pd_gather_axis(pd_node *node, pd_value *x, size_t axis, pd_value *indices);
pd_value *pd_expand(pd_node *node, pd_value *x, const pd_shape *shape);

/* x / divisor, or x where the divisor is 0. */
pd_value *pd_divide_unless_zero(pd_node *node, pd_value *x, pd_value *divisor);

/* The one element of a constant input, or refuses. */
bool pd_input_int(pd_node *node, size_t input, int64_t *value);

#endif
