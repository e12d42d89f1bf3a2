/* Layers that make one tensor of several, and one mask of their masks. */
#include "import/keras/call.h"

static bool unites_masks(const pd_call *call)
{
    return call->keras->version >= PD_MERGES_UNITE_MASKS;
}

/* An input of lower rank gains axes after the batch axis, not before it. */
static pd_values aligned_inputs(pd_call *call)
{
    const pd_values inputs = pd_inputs(call);
    size_t rank = 0;

    for (size_t i = 0; i < inputs.count; i++)
        rank = PD_MAX(rank, inputs.at[i]->shape.rank);
    for (size_t i = 0; i < inputs.count; i++)
        while (inputs.at[i]->shape.rank < rank)
            inputs.at[i] = pd_unsqueeze(inputs.at[i], 1);
    return inputs;
}

static pd_value *merged_mask(pd_call *call)
{
    const size_t count = pd_inputs(call).count;
    pd_value *merged = NULL;

    for (size_t i = 0; i < count; i++) {
        pd_value *mask = pd_input_mask(call, i);

        if (!mask && unites_masks(call))
            return NULL;
        merged = pd_logical(unites_masks(call) ? "Or" : "And", merged, mask);
    }
    return merged;
}

static pd_value *fold(const char *op, pd_values inputs)
{
    pd_value *y = inputs.at[0];

    for (size_t i = 1; i < inputs.count; i++)
        y = pd_binary(op, y, inputs.at[i]);
    return y;
}

static pd_value *convert_elementwise(pd_call *call)
{
    return pd_masked(fold(call->type->op, aligned_inputs(call)), merged_mask(call));
}

static pd_value *convert_average(pd_call *call)
{
    const pd_values inputs = aligned_inputs(call);

    return pd_masked(pd_scale(pd_float(fold("Add", inputs)), 1.0 / (double)inputs.count), merged_mask(call));
}

/* `otherwise` in the steps that the mask, if any, leaves out. */
static pd_value *where_data(pd_value *mask, pd_value *x, pd_value *otherwise)
{
    return mask ? pd_where(pd_unsqueeze(mask, -1), x, otherwise) : x;
}

/* A masked step is left out of the product. If all are, it is 0. */
static pd_value *convert_multiply(pd_call *call)
{
    const pd_values inputs = aligned_inputs(call);
    pd_value *mask = merged_mask(call), *first = inputs.at[0];

    if (!unites_masks(call))
        return convert_elementwise(call);
    for (size_t i = 0; i < inputs.count; i++)
        inputs.at[i] = where_data(inputs.at[i]->mask, inputs.at[i], pd_literal(first, 1));
    return pd_masked(where_data(mask, fold("Mul", inputs), pd_literal(first, 0)), mask);
}

/* A masked step is left out of the comparison. */
static pd_value *convert_extreme(pd_call *call)
{
    const pd_values inputs = aligned_inputs(call);
    pd_value *y = inputs.at[0], *mask = y->mask;

    if (!unites_masks(call))
        return convert_elementwise(call);
    for (size_t i = 1; i < inputs.count; i++) {
        pd_value *x = where_data(inputs.at[i]->mask, inputs.at[i], y);

        y = pd_binary(call->type->op, where_data(mask, y, x), x);
        mask = mask && inputs.at[i]->mask ? pd_logical("Or", mask, inputs.at[i]->mask) : NULL;
    }
    return pd_masked(y, merged_mask(call));
}

/* An input's mask with a last axis of 1, and else of its shape. No mask means all data. */
static pd_value *column_mask(pd_call *call, pd_value *x, pd_value *mask, const char *reduction)
{
    pd_shape shape = x->shape;

    shape.dims[pd_axis(x, -1)] = 1;
    if (!mask)
        return pd_filled(call->builder, PD_BOOL, shape, true);
    return mask->shape.rank < shape.rank ? pd_unsqueeze(mask, -1)
                                         : pd_reduce_logical(reduction, mask, PD_AXIS(shape.rank - 1), true);
}

static pd_value *convert_concatenate(pd_call *call)
{
    const char *reduction = unites_masks(call) ? "ReduceMax" : "ReduceMin";
    const int64_t axis = pd_as_int(pd_option(call, "axis"), -1);
    const pd_values inputs = pd_inputs(call);
    pd_value *y = pd_concat(inputs, axis);
    pd_values masks = {0};
    bool has_mask = false;

    for (size_t i = 0; i < inputs.count; i++)
        has_mask |= pd_input_mask(call, i) != NULL;
    if (!has_mask)
        return pd_masked(y, NULL);
    for (size_t i = 0; i < inputs.count; i++)
        pd_push_value(call->job, &masks, column_mask(call, inputs.at[i], pd_input_mask(call, i), reduction));
    return pd_masked(y, pd_reduce_logical(reduction, pd_concat(masks, axis), PD_AXIS(pd_axis(y, -1)), false));
}

static pd_value *dot_operand(pd_call *call, size_t index, int64_t summed_to)
{
    const pd_item *axes = pd_required(call, PD_BY_NAME, "axes");
    pd_value *x = pd_float(pd_inputs(call).at[index]);
    const size_t axis = pd_axis(x, pd_as_int(axes->kind == PD_ITEM_LIST ? pd_at(axes, index) : axes, -1));

    if (pd_is_on(call, "normalize"))
        x = pd_l2_normalize(x, PD_AXIS(axis), pd_is_keras_3(call->keras) ? 1e-14 : 1e-12);
    return pd_move_axis(x, axis, summed_to);
}

static pd_value *convert_dot(pd_call *call)
{
    if (pd_inputs(call).count != 2)
        pd_refuse(call->job, "it takes two inputs");

    pd_value *a = dot_operand(call, 0, -1), *b = dot_operand(call, 1, 1);
    const size_t summed = pd_axis(a, -1);
    pd_shape shape =
        pd_join_shapes(call->job, pd_subshape(a->shape, 0, summed), pd_subshape(b->shape, 2, b->shape.rank));
    if (shape.rank == 1)
        pd_push_dim(call->job, &shape, 1);
    return pd_reshape(pd_matmul(pd_merge_axes(a, 1, summed), pd_merge_axes(b, 2, b->shape.rank)), shape);
}

const pd_layer_type pd_merging_layers[] = {
    {"Add", convert_elementwise, NULL, PD_SETS_MASK, "Add"},
    {"Subtract", convert_elementwise, NULL, PD_SETS_MASK, "Sub"},
    {"Multiply", convert_multiply, NULL, PD_SETS_MASK, "Mul"},
    {"Average", convert_average, NULL, PD_SETS_MASK},
    {"Maximum", convert_extreme, NULL, PD_SETS_MASK, "Max"},
    {"Minimum", convert_extreme, NULL, PD_SETS_MASK, "Min"},
    {"Concatenate", convert_concatenate, NULL, PD_SETS_MASK},
    {"Dot", convert_dot},
    {0},
};
