/* Transpose, and the helpers that let other operators see through it. */
#include "engine/ops/strided.h"

static bool read_perm(pd_node *node, int64_t perm[PD_MAX_RANK])
{
    size_t rank = node->inputs[0]->shape.rank;
    pd_ints given = pd_attribute_ints(node, "perm");
    unsigned seen;

    if (given.count && given.count != rank)
        return pd_refuse(node, "its perm has %zu axes, and its input has %zu", given.count, rank);
    for (size_t axis = 0; axis < rank; axis++) {
        perm[axis] = given.count ? given.at[axis] : (int64_t)(rank - 1 - axis);
        perm[axis] += perm[axis] < 0 ? (int64_t)rank : 0;
    }
    return pd_axes(node, given, rank, &seen);
}

pd_value *pd_untransposed(const pd_value *x, int64_t perm[PD_MAX_RANK])
{
    pd_node *transpose = pd_producer(x, "Transpose");

    return transpose && read_perm(transpose, perm) ? transpose->inputs[0] : NULL;
}

static bool is_identity(const int64_t perm[], size_t rank)
{
    for (size_t axis = 0; axis < rank; axis++)
        if (perm[axis] != (int64_t)axis)
            return false;
    return true;
}

static bool define_step(pd_node *node, const int64_t perm[])
{
    const pd_value *x = node->inputs[0];
    pd_selection all = pd_select_all(&x->shape), moved = all;
    pd_shape shape = x->shape;

    for (size_t axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = moved.sizes[axis] = all.sizes[perm[axis]];
        moved.strides[axis] = all.strides[perm[axis]];
    }
    return pd_output(node, 0, x->dtype, &shape) && pd_copy_selection(node, &moved);
}

static bool compile_transpose(pd_node *node)
{
    pd_value *x = node->inputs[0];
    int64_t perm[PD_MAX_RANK] = {0}, earlier[PD_MAX_RANK] = {0};

    if (!read_perm(node, perm))
        return false;
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        pd_carry_axis(node, 0, (size_t)perm[axis], 0, axis);
    if (is_identity(perm, x->shape.rank))
        return pd_set_output(node, 0, x);

    pd_value *source = pd_untransposed(x, earlier);
    if (!source)
        return define_step(node, perm);
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        perm[axis] = earlier[perm[axis]];
    return pd_set_output(node, 0, pd_transpose(node, source, perm));
}

pd_value *pd_transpose(pd_node *node, pd_value *x, const int64_t perm[])
{
    return x ? PD_EMIT_WITH(node, "Transpose", PD_ATTRIBUTES(PD_INTS("perm", perm, x->shape.rank)), x) : NULL;
}

/* Rotates the axes after the first, to the left by one or to the right by one. */
static pd_value *rotate(pd_node *node, pd_value *x, bool is_left)
{
    int64_t perm[PD_MAX_RANK] = {0};

    for (size_t axis = 1, rest = x ? x->shape.rank - 1 : 0; x && axis < x->shape.rank; axis++)
        perm[axis] = (int64_t)(1 + (is_left ? axis : axis + rest - 2) % rest);
    return pd_transpose(node, x, perm);
}

pd_value *pd_channels_last(pd_node *node, pd_value *x)
{
    return rotate(node, x, true);
}

pd_value *pd_channels_first(pd_node *node, pd_value *x)
{
    return rotate(node, x, false);
}

const pd_op pd_transpose_ops[] = {
    {"Transpose", 1, 1, 1, compile_transpose, .flags = PD_OP_SELECTS},
    {0},
};
