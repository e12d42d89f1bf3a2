#include "import/keras/layers/window.h"

pd_value *pd_channels_first(pd_call *call, pd_value *x)
{
    return pd_is_channels_first(call) ? x : pd_move_axis(x, -1, 1);
}

pd_value *pd_channels_back(pd_call *call, pd_value *x)
{
    return pd_is_channels_first(call) ? x : pd_move_axis(x, 1, -1);
}

pd_value *pd_spatial_input(pd_call *call)
{
    pd_value *x = pd_input(call);

    pd_expect_rank(x, call->type->rank + 2);
    return pd_channels_first(call, x);
}

pd_window pd_plain_window(pd_shape size, const char *padding)
{
    const pd_shape ones = pd_as_sizes(pd_none(), size.rank, 1);

    return (pd_window){size, ones, ones, padding};
}

pd_window pd_read_window(pd_call *call, pd_shape size)
{
    const pd_window window = {size, pd_as_sizes(pd_option(call, "strides"), size.rank, 1),
                              pd_as_sizes(pd_option(call, "dilation_rate"), size.rank, 1),
                              pd_as_text(pd_option(call, "padding"), "valid")};

    if (!pd_is_among(window.padding, "valid|same|causal"))
        pd_refuse_option(call, "padding", window.padding);
    return window;
}

pd_shape pd_kernel_size(const pd_value *kernel)
{
    return pd_subshape(kernel->shape, 0, pd_axis(kernel, -2));
}

int64_t pd_window_span(const pd_window *window, size_t axis)
{
    return (window->size.dims[axis] - 1) * window->dilations.dims[axis] + 1;
}

pd_value *pd_set_window(pd_value *result, const pd_window *window)
{
    pd_set_ints(result, "kernel_shape", window->size.rank, window->size.dims);
    pd_set_ints(result, "strides", window->size.rank, window->strides.dims);
    return pd_set_ints(result, "dilations", window->size.rank, window->dilations.dims);
}

/* On both sides together; PD_FREE if it depends on a size that is not known yet. */
static int64_t total_padding(const pd_window *window, size_t axis, int64_t size)
{
    const int64_t span = pd_window_span(window, axis), stride = window->strides.dims[axis];

    if (pd_same(window->padding, "valid") || span == 1)
        return 0;
    if (pd_same(window->padding, "causal") || stride == 1)
        return span - 1;
    return size < 0 ? PD_FREE : PD_MAX(span - 1 - (size - 1) % stride, 0);
}

static int64_t output_size(pd_job *job, const pd_window *window, size_t axis, int64_t size)
{
    const int64_t slack = total_padding(window, axis, size) - pd_window_span(window, axis);

    if (size < 0)
        return slack == -1 && window->strides.dims[axis] == 1 ? size : PD_FREE;
    if (size + slack < 0)
        pd_refuse(job, "its window is larger than its input");
    return (size + slack) / window->strides.dims[axis] + 1;
}

pd_value *pd_slide(const char *op, pd_values inputs, int64_t channels, const pd_window *window)
{
    const pd_value *x = inputs.at[0];
    const size_t rank = window->size.rank;
    pd_shape shape = x->shape;
    int64_t pads[2 * PD_MAX_RANK];
    bool is_known = true;

    pd_expect_rank(x, rank + 2);
    shape.dims[1] = channels;
    for (size_t axis = 0; axis < rank; axis++) {
        const int64_t size = x->shape.dims[axis + 2], total = total_padding(window, axis, size);

        is_known &= total != PD_FREE;
        pads[axis] = pd_same(window->padding, "causal") ? total : total / 2;
        pads[rank + axis] = total - pads[axis];
        shape.dims[axis + 2] = output_size(pd_job_of(x), window, axis, size);
    }
    pd_value *y = pd_set_window(pd_emit(op, PD_FLOAT32, shape, inputs), window);
    return is_known ? pd_set_ints(y, "pads", 2 * rank, pads) : pd_set_text(y, "auto_pad", "SAME_UPPER");
}

pd_value *pd_convolve(pd_value *x, pd_value *kernel, pd_value *bias, const pd_window *window)
{
    const int64_t per_group = pd_dim(kernel, -2), groups = PD_MAX(pd_dim(x, 1) / per_group, 1);
    pd_value *weights = pd_move_axis(pd_move_axis(kernel, -2, 0), -1, 0);

    pd_expect_dim(pd_job_of(x), pd_dim(x, 1), groups * per_group);
    if (bias)
        pd_expect_dim(pd_job_of(x), pd_dim(bias, 0), pd_dim(kernel, -1));
    return pd_set_int(pd_slide("Conv", PD_VALUES(x, weights, bias), pd_dim(kernel, -1), window), "group", groups);
}
