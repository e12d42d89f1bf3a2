#include "import/keras/layers/window.h"

static pd_value *convert_pooling(pd_call *call)
{
    pd_value *x = call->type->rank ? pd_spatial_input(call) : pd_channels_first(call, pd_input(call));
    pd_window window = pd_read_window(call, pd_as_sizes(pd_option(call, "pool_size"), pd_axis(x, -2), 2));

    if (pd_is_none(pd_option(call, "strides")))
        window.strides = window.size;
    return pd_channels_back(call, pd_slide(call->type->op, PD_VALUES(x), pd_dim(x, 1), &window));
}

static pd_value *convert_global(pd_call *call)
{
    pd_value *x = pd_spatial_input(call);
    const pd_shape shape =
        pd_join_shapes(call->job, pd_subshape(x->shape, 0, 2), pd_as_sizes(pd_none(), call->type->rank, 1));
    pd_value *y = pd_emit(call->type->op, PD_FLOAT32, shape, PD_VALUES(x));

    return pd_is_on(call, "keepdims") ? pd_channels_back(call, y) : pd_merge_axes(y, 1, shape.rank);
}

/* The one pooling layer that heeds a mask. */
static pd_value *convert_global_average_1d(pd_call *call)
{
    const bool keeps_dims = pd_is_on(call, "keepdims");
    const size_t steps = pd_is_channels_first(call) ? 2 : 1;
    pd_value *mask = pd_input_mask(call, 0);

    if (!mask)
        return convert_global(call);
    mask = pd_unsqueeze(mask, 3 - steps);
    pd_value *data = pd_where(mask, pd_input(call), pd_literal(mask, 0));
    return pd_div(pd_reduce("ReduceSum", data, PD_AXIS(steps), keeps_dims),
                  pd_reduce("ReduceSum", pd_float(mask), PD_AXIS(steps), keeps_dims));
}

/* The windows differ in size and may overlap. A box is pooled one axis at a time. */
static pd_value *pool_unevenly(const char *op, pd_value *x, size_t axis, int64_t count)
{
    const int64_t size = pd_dim(x, axis);
    pd_values windows = {0};

    if (size < 0 && count > 1)
        pd_refuse(pd_job_of(x), "it needs an input of known size");
    for (int64_t i = 0; i < count; i++) {
        pd_value *window =
            count == 1 ? x : pd_slice(x, axis, i * size / count, ((i + 1) * size + count - 1) / count, 1);
        pd_push_value(pd_job_of(x), &windows, pd_reduce(op, window, PD_AXIS(axis), true));
    }
    return pd_concat(windows, axis);
}

static pd_value *convert_adaptive(pd_call *call)
{
    const pd_shape counts = pd_as_sizes(pd_required(call, PD_BY_NAME, "output_size"), call->type->rank, 1);
    pd_value *x = pd_spatial_input(call);

    for (size_t axis = 0; axis < counts.rank; axis++)
        x = pool_unevenly(call->type->op, x, axis + 2, counts.dims[axis]);
    return pd_channels_back(call, x);
}

const pd_layer_type pd_pooling_layers[] = {
    {"MaxPooling1D", convert_pooling, .op = "MaxPool", .rank = 1},
    {"MaxPooling2D", convert_pooling, .op = "MaxPool", .rank = 2},
    {"MaxPooling3D", convert_pooling, .op = "MaxPool", .rank = 3},
    {"AveragePooling1D", convert_pooling, .op = "AveragePool", .rank = 1},
    {"AveragePooling2D", convert_pooling, .op = "AveragePool", .rank = 2},
    {"AveragePooling3D", convert_pooling, .op = "AveragePool", .rank = 3},
    {"GlobalMaxPooling1D", convert_global, .op = "GlobalMaxPool", .rank = 1},
    {"GlobalMaxPooling2D", convert_global, .op = "GlobalMaxPool", .rank = 2},
    {"GlobalMaxPooling3D", convert_global, .op = "GlobalMaxPool", .rank = 3},
    {"GlobalAveragePooling1D", convert_global_average_1d, .op = "GlobalAveragePool", .rank = 1},
    {"GlobalAveragePooling2D", convert_global, .op = "GlobalAveragePool", .rank = 2},
    {"GlobalAveragePooling3D", convert_global, .op = "GlobalAveragePool", .rank = 3},
    {"AdaptiveMaxPooling1D", convert_adaptive, .op = "ReduceMax", .rank = 1},
    {"AdaptiveMaxPooling2D", convert_adaptive, .op = "ReduceMax", .rank = 2},
    {"AdaptiveMaxPooling3D", convert_adaptive, .op = "ReduceMax", .rank = 3},
    {"AdaptiveAveragePooling1D", convert_adaptive, .op = "ReduceMean", .rank = 1},
    {"AdaptiveAveragePooling2D", convert_adaptive, .op = "ReduceMean", .rank = 2},
    {"AdaptiveAveragePooling3D", convert_adaptive, .op = "ReduceMean", .rank = 3},
    {0},
};

/* These take any number of spatial axes. */
const pd_layer_type pd_pooling_functions[] = {
    {"max_pool", convert_pooling, .op = "MaxPool"},
    {"average_pool", convert_pooling, .op = "AveragePool"},
    {0},
};
