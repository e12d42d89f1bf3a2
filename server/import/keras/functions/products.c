/* Products of tensors, in keras.ops and in TensorFlow. */
#include "import/keras/call.h"

static pd_value *second(pd_call *call)
{
    return pd_operand(call, 1, "x2|b");
}

static pd_value *transposed_if(pd_call *call, const char *keys, pd_value *x)
{
    return pd_is_on(call, keys) ? pd_move_axis(x, -1, -2) : x;
}

static pd_value *matmul(pd_call *call)
{
    return pd_matmul(transposed_if(call, "transpose_a|adj_x", pd_first_operand(call)),
                     transposed_if(call, "transpose_b|adj_y", second(call)));
}

static pd_value *dot(pd_call *call)
{
    pd_value *b = second(call);

    return pd_project(pd_first_operand(call), b->shape.rank > 1 ? pd_move_axis(b, -2, 0) : b, NULL, 1);
}

/* The axes in `listed`, in that order, before or after the others. */
static pd_value *group_axes(pd_value *x, const pd_item *listed, bool go_first)
{
    const pd_axes axes = pd_as_axes(listed, x, 0);
    pd_shape others = {0};

    for (size_t axis = 0; axis < x->shape.rank; axis++)
        if (!(axes & PD_AXIS(axis)))
            others.dims[others.rank++] = (int64_t)axis;
    return pd_transpose(x, go_first ? pd_join_shapes(pd_job_of(x), pd_as_ints(listed), others)
                                    : pd_join_shapes(pd_job_of(x), others, pd_as_ints(listed)));
}

static pd_value *tensordot(pd_call *call)
{
    const pd_item *axes = pd_required(call, 2, "axes");

    if (axes->kind != PD_ITEM_LIST)
        return pd_project(pd_first_operand(call), second(call), NULL, (size_t)pd_as_sizes(axes, 1, 2).dims[0]);
    return pd_project(group_axes(pd_first_operand(call), pd_at(axes, 0), false),
                      group_axes(second(call), pd_at(axes, 1), true), NULL, pd_as_ints(pd_at(axes, 0)).rank);
}

static pd_value *einsum(pd_call *call)
{
    pd_values operands = {0};

    do
        pd_push_value(call->job, &operands, pd_operand(call, operands.count, "operand"));
    while (operands.count < call->arguments.count);
    return pd_einsum(pd_as_text(pd_required(call, PD_BY_NAME, "subscripts|equation"), ""), operands, NULL);
}

const pd_layer_type pd_product_functions[] = {
    {"matmul|mat_mul|batch_mat_mul_v2", matmul}, {"dot", dot}, {"tensordot", tensordot}, {"einsum", einsum}, {0},
};
