#include "import/keras/layers/window.h"

static pd_value *kernel_of(pd_call *call, const char *name)
{
    return pd_variable_of(call->layer, name, call->type->rank + 2);
}

static pd_value *bias_of(pd_call *call)
{
    return pd_variable_of(call->layer, "bias", 1);
}

static pd_value *finish(pd_call *call, pd_value *y)
{
    return pd_activate(call, call->layer, "activation", pd_channels_back(call, y));
}

static pd_value *convolve_input(pd_call *call, pd_value *kernel, pd_value *bias)
{
    const pd_window window = pd_read_window(call, pd_kernel_size(kernel));

    return pd_convolve(pd_spatial_input(call), kernel, bias, &window);
}

static pd_value *convert_conv(pd_call *call)
{
    return finish(call, convolve_input(call, kernel_of(call, "kernel"), bias_of(call)));
}

/* [..., channels, multiplier] is a grouped kernel with one channel in each group. */
static pd_value *convolve_depthwise(pd_call *call, pd_value *bias)
{
    const size_t rank = call->type->rank;

    return convolve_input(call, pd_unsqueeze(pd_merge_axes(kernel_of(call, "kernel"), rank, rank + 2), rank), bias);
}

static pd_value *convert_depthwise(pd_call *call)
{
    return finish(call, convolve_depthwise(call, bias_of(call)));
}

static void declare_separable(pd_layer *layer)
{
    pd_declare(layer, "kernel");
    pd_declare(layer, "pointwise_kernel");
    pd_declare_if(layer, "use_bias", "bias");
}

static pd_value *convert_separable(pd_call *call)
{
    pd_value *pointwise = kernel_of(call, "pointwise_kernel");
    const pd_window point = pd_plain_window(pd_kernel_size(pointwise), "valid");

    return finish(call, pd_convolve(convolve_depthwise(call, NULL), pointwise, bias_of(call), &point));
}

/* How much longer the output is than the distance between the first and last windows' starts. */
static int64_t transposed_margin(pd_call *call, const pd_window *window, size_t axis)
{
    const pd_item *given = pd_option(call, "output_padding");
    const int64_t span = pd_window_span(window, axis), stride = window->strides.dims[axis];
    const bool is_valid = pd_same(window->padding, "valid");

    if (pd_is_none(given))
        return is_valid ? PD_MAX(span, stride) : stride;
    return (is_valid ? span : span % 2) + pd_as_int(given->kind == PD_ITEM_LIST ? pd_at(given, axis) : given, 0);
}

static pd_value *convert_transposed(pd_call *call)
{
    const size_t rank = call->type->rank;
    pd_value *x = pd_spatial_input(call), *kernel = kernel_of(call, "kernel");
    const pd_window window = pd_read_window(call, pd_kernel_size(kernel));
    int64_t cuts[2 * PD_MAX_RANK], extras[PD_MAX_RANK];
    pd_shape shape = x->shape;

    pd_expect_dim(call->job, pd_dim(x, 1), pd_dim(kernel, -1));
    shape.dims[1] = pd_dim(kernel, -2);
    for (size_t axis = 0; axis < rank; axis++) {
        const int64_t margin = transposed_margin(call, &window, axis), size = x->shape.dims[axis + 2];
        const int64_t excess = pd_window_span(&window, axis) - margin;

        cuts[axis] = PD_MAX(excess, 0) / 2;
        cuts[rank + axis] = PD_MAX(excess, 0) - cuts[axis];
        extras[axis] = PD_MAX(-excess, 0);
        shape.dims[axis + 2] = size < 0 ? PD_FREE : PD_MAX((size - 1) * window.strides.dims[axis] + margin, 0);
    }
    pd_value *weights = pd_move_axis(pd_move_axis(kernel, -2, 0), -1, 0);
    pd_value *y =
        pd_set_window(pd_emit("ConvTranspose", PD_FLOAT32, shape, PD_VALUES(x, weights, bias_of(call))), &window);
    return finish(call, pd_set_ints(pd_set_ints(y, "pads", 2 * rank, cuts), "output_padding", rank, extras));
}

/* The axis becomes two: the windows, and the elements of each. */
static pd_value *cut_windows(pd_value *x, size_t axis, int64_t size, int64_t stride)
{
    const int64_t count = (pd_dim(x, axis) - size + stride) / stride;

    if (count < 1)
        pd_refuse(pd_job_of(x), "it needs an input of a fixed size, no smaller than its window");
    pd_value *starts = pd_unsqueeze(pd_scale(pd_range(x->builder, count), (double)stride), 1);
    return pd_gather(x, axis, pd_add(starts, pd_range(x->builder, size)));
}

/* Keras 2's convolution with a kernel for each position: [positions, window * channels, filters]. */
static pd_value *convert_local(pd_call *call)
{
    const size_t rank = call->type->rank;
    const pd_window window = pd_read_window(call, pd_as_sizes(pd_option(call, "kernel_size"), rank, 1));
    pd_value *x = pd_input(call);

    if (pd_as_int(pd_option(call, "implementation"), 1) != 1 || pd_is_channels_first(call))
        pd_refuse(call->job, "only implementation=1 with the channels last is supported; " PD_EXPORT_ADVICE);
    pd_expect_rank(x, rank + 2);
    for (size_t axis = 0; axis < rank; axis++)
        x = pd_move_axis(cut_windows(x, 1 + 2 * axis, window.size.dims[axis], window.strides.dims[axis]), 1 + 2 * axis,
                         1 + axis);

    pd_value *kernel = pd_variable_of(call->layer, "kernel", 3);
    const pd_shape shape = pd_join_shapes(call->job, pd_subshape(x->shape, 0, rank + 1), PD_DIMS(pd_dim(kernel, 2)));
    pd_value *y = pd_matmul(pd_reshape(x, PD_DIMS(pd_dim(x, 0), pd_dim(kernel, 0), 1, pd_dim(kernel, 1))), kernel);
    return pd_activate(call, call->layer, "activation", pd_add(pd_reshape(y, shape), pd_weights(call->layer, "bias")));
}

const pd_layer_type pd_convolution_layers[] = {
    {"Conv1D", convert_conv, pd_declare_kernel_and_bias, .rank = 1},
    {"Conv2D", convert_conv, pd_declare_kernel_and_bias, .rank = 2},
    {"Conv3D", convert_conv, pd_declare_kernel_and_bias, .rank = 3},
    {"Conv1DTranspose", convert_transposed, pd_declare_kernel_and_bias, .rank = 1},
    {"Conv2DTranspose", convert_transposed, pd_declare_kernel_and_bias, .rank = 2},
    {"Conv3DTranspose", convert_transposed, pd_declare_kernel_and_bias, .rank = 3},
    {"DepthwiseConv1D", convert_depthwise, pd_declare_kernel_and_bias, .rank = 1},
    {"DepthwiseConv2D", convert_depthwise, pd_declare_kernel_and_bias, .rank = 2},
    {"SeparableConv1D", convert_separable, declare_separable, .rank = 1},
    {"SeparableConv2D", convert_separable, declare_separable, .rank = 2},
    {"LocallyConnected1D", convert_local, pd_declare_kernel_and_bias, .rank = 1},
    {"LocallyConnected2D", convert_local, pd_declare_kernel_and_bias, .rank = 2},
    {0},
};
