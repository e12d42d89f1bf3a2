/* Operators that repeat their input. */
#include "engine/ops/strided.h"
#include "engine/rows.h"

static bool read_sizes(pd_node *node, pd_shape *sizes)
{
    pd_ints ints;

    if (!pd_input_ints(node, 1, &ints))
        return false;
    if (ints.count > PD_MAX_RANK)
        return pd_refuse(node, "its output would have %zu axes, and the limit is %d" PD_RAISE_RANK, ints.count,
                         PD_MAX_RANK);
    *sizes = (pd_shape){ints.count};
    for (size_t axis = 0; axis < ints.count; axis++) {
        if (ints.at[axis] < 0)
            return pd_refuse(node, "%lld is not valid as a size", (long long)ints.at[axis]);
        sizes->dims[axis] = ints.at[axis];
    }
    return true;
}

static bool compile_expand(pd_node *node)
{
    const pd_value *x = node->inputs[0];
    pd_selection all = pd_select_all(&x->shape), repeated = {0};
    pd_shape sizes, shape = x->shape;

    if (!read_sizes(node, &sizes) || !pd_broadcast(node, &shape, &sizes))
        return false;
    pd_carry_broadcast(node, 0, 0, shape.rank, 0);
    for (size_t i = 0; i < sizes.rank; i++)
        if (pd_input_power(node, 1, i))
            pd_carry_size(node, 1, i, 0, shape.rank - sizes.rank + i);
    if (pd_shape_equal(&shape, &x->shape))
        return pd_set_output(node, 0, node->inputs[0]);

    size_t added = shape.rank - x->shape.rank;
    for (repeated.rank = 0; repeated.rank < shape.rank; repeated.rank++) {
        size_t axis = repeated.rank;

        repeated.sizes[axis] = shape.dims[axis];
        repeated.strides[axis] = axis >= added && all.sizes[axis - added] != 1 ? all.strides[axis - added] : 0;
    }
    return pd_output(node, 0, x->dtype, &shape) && pd_copy_selection(node, &repeated);
}

static bool compile_tile(pd_node *node)
{
    const pd_value *x = node->inputs[0];
    pd_selection all = pd_select_all(&x->shape), repeated = {2 * x->shape.rank};
    pd_shape repeats, shape = x->shape;

    if (!read_sizes(node, &repeats))
        return false;
    if (repeats.rank != shape.rank)
        return pd_refuse(node, "it has %zu repeats for %zu axes", repeats.rank, shape.rank);
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (__builtin_mul_overflow(all.sizes[axis], repeats.dims[axis], &shape.dims[axis]))
            return pd_refuse(node, "%lld repeats are too many", (long long)repeats.dims[axis]);
        if (pd_input_power(node, 1, axis) && all.sizes[axis] == 1 && !pd_has_rows_on(node, 0, axis))
            pd_carry_size(node, 1, axis, 0, axis);
        repeated.sizes[2 * axis] = repeats.dims[axis];
        repeated.sizes[2 * axis + 1] = all.sizes[axis];
        repeated.strides[2 * axis + 1] = all.strides[axis];
    }
    pd_carry_axes(node, 0, 0, 0); /* a repeated axis changes size, which voids this */
    return pd_output(node, 0, x->dtype, &shape) && pd_copy_selection(node, &repeated);
}

const pd_op pd_expand_ops[] = {
    {"Expand", 2, 2, 1, compile_expand, .flags = PD_OP_SELECTS},
    {"Tile", 2, 2, 1, compile_tile, .flags = PD_OP_SELECTS},
    {0},
};
