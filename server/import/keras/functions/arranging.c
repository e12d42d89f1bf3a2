/* Functions that reshape, join, split and repeat tensors, in keras.ops and in TensorFlow. */
#include "import/keras/layers/window.h"

static int64_t axis_of(pd_call *call, size_t position)
{
    return pd_as_int(pd_argument(call, position, "axis|dim"), 0);
}

static pd_value *shape_of(pd_call *call)
{
    const pd_value *x = pd_input_as_is(call);
    pd_value *shape = pd_masked(pd_cast(pd_shape_value(call->builder, x->shape), PD_INT32), NULL);

    pd_option(call, "out_type");
    shape->sizes = &x->shape;
    return shape;
}

/* A model with a fixed batch may spell that size out, and we have made it free. */
static pd_value *reshape(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);
    pd_shape shape = pd_as_shape(pd_required(call, 1, "newshape|new_shape|shape"));

    if (shape.rank > 0 && shape.dims[0] > 0 && shape.dims[0] == call->keras->saved_batch &&
        x->shape.dims[0] == call->keras->batch)
        shape.dims[0] = call->keras->batch;
    return pd_reshape(x, shape);
}

static pd_value *batch_flatten(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);

    return pd_merge_axes(x, 1, x->shape.rank);
}

static pd_value *transpose(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);
    const pd_item *given = pd_argument(call, 1, "axes|perm");
    pd_shape reversed = {x->shape.rank};

    for (size_t axis = 0; axis < reversed.rank; axis++)
        reversed.dims[axis] = (int64_t)(reversed.rank - 1 - axis);
    return pd_transpose(x, pd_is_none(given) ? reversed : pd_as_ints(given));
}

static pd_value *swap_axes(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);
    const size_t a = pd_axis(x, pd_as_int(pd_option(call, "axis1"), -1)),
                 b = pd_axis(x, pd_as_int(pd_option(call, "axis2"), -2));
    pd_shape order = {x->shape.rank};

    for (size_t axis = 0; axis < order.rank; axis++)
        order.dims[axis] = (int64_t)(axis == a ? b : axis == b ? a : axis);
    return pd_transpose(x, order);
}

static pd_value *move_axis(pd_call *call)
{
    const pd_shape from = pd_as_ints(pd_option(call, "source")), to = pd_as_ints(pd_option(call, "destination"));

    if (from.rank != 1 || to.rank != 1)
        pd_refuse(call->job, "moving several axes at once is not supported; use transpose");
    return pd_move_axis(pd_input_as_is(call), from.dims[0], to.dims[0]);
}

static pd_value *expand_dims(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);
    const pd_shape listed = pd_as_ints(pd_required(call, 1, "axis|dim"));
    const size_t rank = x->shape.rank + listed.rank;

    for (size_t axis = 0; axis < rank; axis++)
        for (size_t i = 0; i < listed.rank; i++)
            if (pd_axis_among(call->job, listed.dims[i], rank) == axis)
                x = pd_unsqueeze(x, axis);
    return x;
}

static pd_value *squeeze(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);
    const pd_axes axes = pd_as_axes(pd_argument(call, 1, "axis|squeeze_dims"), x, 0);

    for (size_t axis = x->shape.rank; axis-- > 0;)
        if (axes ? axes & PD_AXIS(axis) : x->shape.dims[axis] == 1)
            x = pd_squeeze(x, axis);
    return x;
}

static pd_values listed_operands(pd_call *call)
{
    const pd_item *list = pd_first_argument(call);
    pd_values operands = {0};

    if (list->kind != PD_ITEM_LIST)
        pd_push_value(call->job, &operands, pd_first_operand(call));
    for (size_t i = 0; !pd_is_none(pd_at(list, i)); i++)
        pd_push_value(call->job, &operands, pd_as_value(pd_at(list, i), call->builder));
    if (operands.count == 0)
        pd_refuse(call->job, "it is called without a tensor");
    return operands;
}

static pd_value *concatenate(pd_call *call)
{
    return pd_concat(listed_operands(call), axis_of(call, 1));
}

static pd_value *append(pd_call *call)
{
    return pd_concat(PD_VALUES(pd_first_operand(call), pd_operand(call, 1, "x2")),
                     pd_as_int(pd_required(call, 2, "axis"), 0));
}

static pd_value *hstack(pd_call *call)
{
    const pd_values parts = listed_operands(call);

    return pd_concat(parts, parts.at[0]->shape.rank > 1);
}

static pd_value *stack(pd_call *call)
{
    const pd_values parts = listed_operands(call);
    const int64_t axis = axis_of(call, 1);
    bool are_scalars = true;

    for (size_t i = 0; i < parts.count; i++) {
        are_scalars &= parts.at[i]->shape.rank == 0 && parts.at[i]->dtype != PD_FLOAT32;
        parts.at[i] = pd_unsqueeze(parts.at[i], axis);
    }
    pd_value *y = pd_masked(pd_concat(parts, axis), NULL);
    if (are_scalars && parts.count <= PD_MAX_RANK) { /* it may be a shape */
        const pd_shape sizes = pd_as_shape(pd_first_argument(call));
        y->sizes = pd_copy(call->job, &sizes, sizeof sizes);
    }
    return y;
}

static int64_t known_dim(const pd_value *x, int64_t axis)
{
    if (pd_dim(x, axis) < 0)
        pd_refuse(pd_job_of(x), "it needs an axis whose size the model fixes");
    return pd_dim(x, axis);
}

static pd_value *unstack(pd_call *call)
{
    pd_value *x = pd_operand(call, 0, "x|value");
    const int64_t axis = axis_of(call, 2), count = pd_as_int(pd_argument(call, 1, "num"), pd_dim(x, axis));
    pd_values parts = {0};

    for (int64_t i = 0; i < (count < 0 ? known_dim(x, axis) : count); i++)
        pd_push_value(call->job, &parts, pd_index(x, axis, i));
    return pd_return_all(call, parts);
}

/* TensorFlow lists the parts' sizes, of which one may be -1 for the rest. */
static pd_values split_by_sizes(pd_value *x, int64_t axis, const pd_item *sizes)
{
    int64_t listed = 0, start = 0;
    pd_values parts = {0};

    for (size_t i = 0; i < sizes->count; i++)
        listed += PD_MAX(pd_as_int(&sizes->items[i], 0), 0);
    for (size_t i = 0; i < sizes->count; i++) {
        const int64_t size = pd_as_int(&sizes->items[i], 0),
                      end = start + (size < 0 ? known_dim(x, axis) - listed : size);

        pd_push_value(pd_job_of(x), &parts, pd_slice(x, axis, start, end, 1));
        start = end;
    }
    return parts;
}

/* NumPy lists the cuts. */
static pd_values split_at(pd_value *x, int64_t axis, const pd_item *cuts)
{
    pd_values parts = {0};

    for (size_t i = 0; i <= cuts->count; i++)
        pd_push_value(
            pd_job_of(x), &parts,
            pd_slice(x, axis, i ? pd_as_int(pd_at(cuts, i - 1), 0) : 0, pd_as_int(pd_at(cuts, i), PD_END), 1));
    return parts;
}

static pd_value *split(pd_call *call)
{
    const pd_item *how = pd_required(call, 1, "indices_or_sections|num_or_size_splits");
    const int64_t axis = axis_of(call, 2);
    pd_value *x = pd_operand(call, 0, "x|value");
    pd_values parts = {0};

    pd_option(call, "num|num_split");
    if (how->kind == PD_ITEM_LIST)
        return pd_return_all(call, pd_is_keras_3(call->keras) ? split_at(x, axis, how) : split_by_sizes(x, axis, how));
    for (size_t i = 0, count = (size_t)pd_as_sizes(how, 1, 1).dims[0]; i < count; i++)
        pd_push_value(call->job, &parts, pd_part(x, axis, i, count));
    return pd_return_all(call, parts);
}

static pd_value *tile(pd_call *call)
{
    pd_shape repeats = pd_as_shape(pd_required(call, 1, "repeats|multiples"));
    pd_value *x = pd_input_as_is(call);

    while (x->shape.rank < repeats.rank)
        x = pd_unsqueeze(x, 0);
    while (repeats.rank < x->shape.rank)
        repeats = pd_join_shapes(call->job, PD_DIMS(1), repeats);

    pd_shape shape = x->shape;
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = pd_product(call->job, PD_DIMS(shape.dims[axis], repeats.dims[axis]), 0, 2);
    return pd_emit("Tile", x->dtype, shape, PD_VALUES(x, pd_shape_value(call->builder, repeats)));
}

static pd_value *repeat(pd_call *call)
{
    const int64_t times = pd_as_sizes(pd_required(call, 1, "repeats"), 1, 1).dims[0];

    return pd_repeat(pd_input_as_is(call), pd_as_int(pd_required(call, 2, "axis"), 0), times);
}

static pd_value *broadcast_to(pd_call *call)
{
    pd_shape shape = pd_as_shape(pd_required(call, 1, "shape"));

    for (size_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == PD_FREE)
            shape.dims[axis] = 1;
    return pd_expand(pd_first_operand(call), shape);
}

/* A number for all sides, a pair for all axes, or a pair for each. */
static pd_shape padding_on(pd_value *widths, size_t rank, int64_t side)
{
    const double *numbers = pd_elements(
        pd_reshape(pd_index(pd_expand(pd_cast(widths, PD_INT32), PD_DIMS(rank, 2)), 1, side), PD_DIMS(rank)));
    pd_shape padding = {rank};

    for (size_t axis = 0; axis < rank; axis++)
        padding.dims[axis] = (int64_t)numbers[axis];
    return padding;
}

static pd_value *pad(pd_call *call)
{
    pd_value *x = pd_input_as_is(call), *widths = pd_operand(call, PD_BY_NAME, "pad_width|paddings");
    const char *mode = pd_as_text(pd_option(call, "mode"), "constant");
    pd_value *fill = pd_as_value(pd_argument(call, 1, "constant_values"), call->builder);

    if (!pd_is_among(mode, "constant|CONSTANT|reflect|REFLECT"))
        pd_refuse_option(call, "mode", mode);
    if (fill)
        pd_expect_rank(fill, 0);
    return pd_pad(x, padding_on(widths, x->shape.rank, 0), padding_on(widths, x->shape.rank, 1),
                  pd_is_among(mode, "reflect|REFLECT") ? "reflect" : "constant", fill);
}

static pd_value *flip(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);
    const pd_axes axes = pd_as_axes(pd_argument(call, 1, "axis"), x, PD_AXES(0, x->shape.rank));

    for (size_t axis = 0; axis < x->shape.rank; axis++)
        if (axes & PD_AXIS(axis))
            x = pd_flip(x, axis);
    return x;
}

static pd_value *roll(pd_call *call)
{
    const pd_shape shifts = pd_as_ints(pd_required(call, 1, "shift")), axes = pd_as_ints(pd_required(call, 2, "axis"));
    pd_value *x = pd_input_as_is(call);

    for (size_t i = 0; i < axes.rank; i++) {
        const int64_t axis = axes.dims[i], cut = -shifts.dims[shifts.rank == 1 ? 0 : i] % PD_MAX(known_dim(x, axis), 1);

        if (cut != 0)
            x = pd_concat(PD_VALUES(pd_slice(x, axis, cut, PD_END, 1), pd_slice(x, axis, 0, cut, 1)), axis);
    }
    return x;
}

/* TensorFlow's pixel shuffle. */
static pd_value *depth_to_space(pd_call *call)
{
    const int64_t block = pd_as_sizes(pd_required(call, 1, "block_size"), 1, 1).dims[0];
    pd_value *x = pd_channels_first(call, pd_input_as_is(call));
    pd_shape shape = x->shape;

    pd_expect_rank(x, 4);
    shape.dims[1] = known_dim(x, 1) / block / block;
    pd_expect_dim(call->job, pd_dim(x, 1), shape.dims[1] * block * block);
    for (size_t axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = pd_product(call->job, PD_DIMS(shape.dims[axis], block), 0, 2);
    return pd_channels_back(call,
                            pd_set_int(pd_emit("DepthToSpace", x->dtype, shape, PD_VALUES(x)), "blocksize", block));
}

const pd_layer_type pd_arranging_functions[] = {
    {"shape", shape_of},
    {"reshape", reshape},
    {"batch_flatten|keras.backend.batch_flatten", batch_flatten},
    {"transpose", transpose},
    {"swapaxes|matrix_transpose", swap_axes},
    {"moveaxis", move_axis},
    {"expand_dims", expand_dims},
    {"squeeze", squeeze},
    {"concatenate|concat|concat_v2", concatenate},
    {"append", append},
    {"hstack", hstack},
    {"stack|pack", stack},
    {"unstack|unpack", unstack},
    {"split|split_v", split},
    {"tile", tile},
    {"repeat", repeat},
    {"broadcast_to", broadcast_to},
    {"pad", pad},
    {"flip|reverse|reverse_v2", flip},
    {"roll", roll},
    {"depth_to_space", depth_to_space},
    {0},
};
