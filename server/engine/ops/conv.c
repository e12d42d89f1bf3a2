/* Conv and ConvTranspose: checks them, works out their geometry and lowers them as convolution.h says. */
#include "engine/ops/convolution.h"
#include "engine/ops/lowering.h"
#include "engine/ops/pad.h"

enum { X, W, B };

/* Up to this many planes, gathering from a channels-first input is cheaper than transposing it. */
enum { FEW_CHANNELS = 8 };

static pd_window_axis *spatial_axis(pd_conv *conv, int64_t index)
{
    return &conv->axes[PD_WINDOW_RANK - conv->rank + index];
}

static pd_ints spatial_dims(const pd_value *value)
{
    return (pd_ints){value->shape.dims + 2, value->shape.rank - 2};
}

static bool read_window(pd_node *node, pd_conv *conv)
{
    pd_window window;

    if (!pd_window_read(node, spatial_dims(node->inputs[X]), spatial_dims(node->inputs[W]), &window))
        return false;
    memcpy(conv->axes, window.axes, sizeof conv->axes);
    return true;
}

/* `wanted` is the output's size if the model gives it, else negative. */
static bool size_transposed(pd_node *node, pd_window_axis *axis, int64_t output_padding, int64_t wanted)
{
    enum { UNNAMED, NOTSET, VALID, SAME_UPPER, SAME_LOWER };
    static const char *const modes[] = {"", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    const size_t mode = pd_attribute_choice(node, "auto_pad", modes);

    if (axis->input > INT32_MAX || axis->kernel > INT32_MAX)
        return pd_refuse(node, "a spatial axis is longer than %d", INT32_MAX);

    const int64_t full = (axis->input - 1) * axis->stride + pd_window_extent(axis) + output_padding;

    if (mode == VALID)
        axis->pad_before = axis->pad_after = 0;
    axis->output = full - axis->pad_before - axis->pad_after;
    if (wanted >= 0 || mode >= SAME_UPPER) {
        axis->output = wanted >= 0 ? wanted : axis->input * axis->stride;
        axis->pad_before = (PD_MAX(full - axis->output, 0) + (mode != SAME_UPPER)) / 2;
    }
    return axis->output >= 0 || pd_refuse(node, "the pads take away more than the output's %lld", (long long)full);
}

static bool read_transposed_window(pd_node *node, pd_conv *conv)
{
    const size_t rank = conv->rank, shape_count = pd_attribute_ints(node, "output_shape").count;
    const size_t skipped = shape_count == rank + 2 ? 2 : 0; /* some exporters list the batch and channels too */
    int64_t strides[PD_WINDOW_RANK], dilations[PD_WINDOW_RANK], pads[2 * PD_WINDOW_RANK];
    int64_t extra[PD_WINDOW_RANK], wanted[PD_WINDOW_RANK + 2];

    if (!pd_window_list(node, "strides", rank, 1, strides) || !pd_window_list(node, "dilations", rank, 1, dilations) ||
        !pd_window_list(node, "pads", 2 * rank, 0, pads) || !pd_window_list(node, "output_padding", rank, 0, extra) ||
        !pd_window_list(node, "output_shape", skipped + rank, 0, wanted))
        return false;
    for (size_t i = 0; i < rank; i++) {
        pd_window_axis *axis = spatial_axis(conv, i);

        *axis = (pd_window_axis){spatial_dims(node->inputs[X]).at[i],
                                 0,
                                 spatial_dims(node->inputs[W]).at[i],
                                 strides[i],
                                 dilations[i],
                                 pads[i],
                                 pads[rank + i]};
        if (!size_transposed(node, axis, extra[i], shape_count ? wanted[skipped + i] : -1))
            return false;
    }
    return true;
}

static bool check_weights(pd_node *node)
{
    const pd_value *weights = node->inputs[W];
    const pd_ints stated = pd_attribute_ints(node, "kernel_shape"), kernel = spatial_dims(weights);

    if (weights->count == 0)
        return pd_refuse(node, "the weights are empty, with shape %s", pd_shape_format(&weights->shape).text);
    if (stated.count &&
        (stated.count != kernel.count || memcmp(stated.at, kernel.at, kernel.count * sizeof(int64_t)) != 0))
        return pd_refuse(node, "kernel_shape differs from the weights' shape, %s",
                         pd_shape_format(&weights->shape).text);
    return true;
}

static bool read_conv(pd_node *node, bool is_transposed, pd_conv *conv)
{
    const pd_shape *x = &node->inputs[X]->shape, *w = &node->inputs[W]->shape;
    const int64_t groups = pd_attribute_int(node, "group", 1);

    if (!pd_require_rank(node, X, 3, 2 + PD_WINDOW_RANK) || !pd_require_rank(node, W, x->rank, x->rank) ||
        !check_weights(node))
        return false;
    if (groups < 1 || w->dims[0] % groups != 0 || x->dims[1] != (is_transposed ? w->dims[0] : w->dims[1] * groups))
        return pd_refuse(node, "an input of shape %s does not suit weights of shape %s with group = %lld",
                         pd_shape_format(x).text, pd_shape_format(w).text, (long long)groups);
    *conv = (pd_conv){.batch = x->dims[0],
                      .channels = x->dims[1],
                      .filters = is_transposed ? w->dims[1] * groups : w->dims[0],
                      .groups = groups,
                      .rank = (int64_t)x->rank - 2};
    for (size_t i = 0; i < PD_WINDOW_RANK; i++)
        conv->axes[i] = (pd_window_axis){1, 1, 1, 1, 1};
    pd_carry_axis(node, X, 0, 0, 0);
    return pd_require_shape(node, B, &PD_SHAPE(conv->filters)) &&
           (is_transposed ? read_transposed_window : read_window)(node, conv);
}

static bool set_output(pd_node *node, pd_value *y)
{
    return pd_set_output(node, 0,
                         pd_channels_first(node, node->inputs[B] ? PD_EMIT(node, "Add", y, node->inputs[B]) : y));
}

/* Takes over the zeros that a Pad put around the input. */
static pd_value *unpadded_input(pd_node *node, pd_conv *conv)
{
    pd_padding padding;
    pd_value *x = pd_unpadded(node, node->inputs[X], pd_axis_range(0, 2), &padding);

    for (int64_t i = 0; x && i < conv->rank; i++) {
        spatial_axis(conv, i)->input = x->shape.dims[2 + i];
        spatial_axis(conv, i)->pad_before += padding.before[2 + i];
    }
    return x;
}

/* On a short input, the outer taps may never see anything but padding. */
static pd_value *drop_idle_taps(pd_node *node, pd_conv *conv, pd_value *weights)
{
    for (int64_t i = 0; i < conv->rank; i++) {
        pd_window_axis *axis = spatial_axis(conv, i);
        const int64_t first =
            pd_taps_inside(axis, (axis->output - 1) * axis->stride - axis->pad_before, axis->input).first;
        const int64_t end = pd_taps_inside(axis, -axis->pad_before, axis->input).end;

        if (first >= end || end - first == axis->kernel || first * axis->dilation > axis->pad_before)
            continue;
        weights = pd_slice_axis(node, weights, 2 + i, first, end);
        axis->kernel = end - first;
        axis->pad_before -= first * axis->dilation;
    }
    return weights;
}

static pd_value *pad_input(pd_node *node, pd_conv *conv, pd_value *x)
{
    const int64_t first_axis = conv->reads_channels_first ? 2 : 1;
    pd_padding padding = {0};

    for (int64_t i = 0; i < conv->rank; i++) {
        pd_window_axis *axis = spatial_axis(conv, i);
        const int64_t after =
            PD_MAX((axis->output - 1) * axis->stride + pd_window_extent(axis) - axis->pad_before - axis->input, 0);

        padding.before[first_axis + i] = axis->pad_before;
        padding.after[first_axis + i] = after;
        axis->input += axis->pad_before + after;
        axis->pad_before = 0;
    }
    return pd_pad_with_zeros(node, x, &padding);
}

static pd_value *emit_internal(pd_node *origin, const char *op, const pd_conv *conv, pd_value *x, pd_value *weights)
{
    int64_t numbers[sizeof *conv / sizeof(int64_t)];

    memcpy(numbers, conv, sizeof numbers);
    return PD_EMIT_WITH(origin, op, PD_ATTRIBUTES(PD_INTS("conv", numbers, PD_COUNT(numbers))), x, weights);
}

static pd_value *emit_convolution(pd_node *node, pd_conv *conv, pd_value *x, pd_value *weights)
{
    const int64_t depth = conv->channels / conv->groups * (int64_t)pd_conv_taps(conv);
    int64_t perm[PD_MAX_RANK];

    conv->reads_channels_first = conv->channels <= FEW_CHANNELS && !pd_untransposed(x, perm);
    if (!conv->reads_channels_first) {
        x = pd_channels_last(node, x);
        weights = pd_channels_last(node, weights);
    }
    x = pad_input(node, conv, x);
    return emit_internal(node, "Convolution", conv, x, pd_reshape(node, weights, &PD_SHAPE(conv->filters, depth)));
}

/* With several filters for each channel, each gets a copy of its channel. */
static pd_value *emit_depthwise(pd_node *node, pd_conv *conv, pd_value *x, pd_value *weights)
{
    const int64_t pixels = conv->batch * (int64_t)pd_conv_input_pixels(conv), copies = conv->filters / conv->channels;

    x = pd_channels_last(node, x);
    if (copies > 1)
        x = PD_EMIT(node, "Expand", pd_reshape(node, x, &PD_SHAPE(pixels, conv->channels, 1)),
                    pd_constant_ints(node, &copies, 1));
    conv->channels = conv->filters;
    weights = pd_reshape(node, weights, &PD_SHAPE(conv->filters, (int64_t)pd_conv_taps(conv)));
    return emit_internal(node, "Depthwise", conv, x, pd_transpose(node, weights, (int64_t[]){1, 0}));
}

static bool compile_conv(pd_node *node)
{
    const bool is_constant = node->inputs[W]->data;
    pd_conv conv;

    if (!read_conv(node, false, &conv))
        return false;

    pd_value *x = unpadded_input(node, &conv), *weights = drop_idle_taps(node, &conv, node->inputs[W]);

    if (!x)
        return false;
    if (is_constant && conv.groups > 1 && conv.groups == conv.channels)
        return set_output(node, emit_depthwise(node, &conv, x, weights));
    if (is_constant && node->math != PD_MATH_BLAS && pd_winograd_pays(&conv))
        return set_output(node, emit_internal(node, "Winograd", &conv, pd_channels_last(node, x), weights));
    return set_output(node, emit_convolution(node, &conv, x, weights));
}

/* Multiplies each input pixel by all the taps at once, and then adds the products where they overlap. */
static bool compile_conv_transpose(pd_node *node)
{
    pd_conv conv;

    if (!read_conv(node, true, &conv))
        return false;

    const int64_t pixels = conv.batch * (int64_t)pd_conv_input_pixels(&conv), depth = conv.channels / conv.groups;
    const int64_t columns = (int64_t)node->inputs[W]->count / conv.channels;
    pd_value *x = pd_reshape(node, pd_channels_last(node, node->inputs[X]), &PD_SHAPE(pixels, conv.groups, depth));
    pd_value *w = pd_reshape(node, pd_channels_last(node, node->inputs[W]), &PD_SHAPE(conv.groups, depth, columns));
    pd_value *products = PD_EMIT(node, "MatMul", pd_transpose(node, x, (int64_t[]){1, 0, 2}), w);

    return set_output(node, emit_internal(node, "Overlap", &conv, products, NULL));
}

bool pd_conv_output(pd_node *node, pd_conv *conv)
{
    pd_shape shape = {0};

    memcpy(conv, pd_attribute_ints(node, "conv").at, sizeof *conv);
    shape.dims[shape.rank++] = conv->batch;
    for (int64_t axis = PD_WINDOW_RANK - conv->rank; axis < PD_WINDOW_RANK; axis++)
        shape.dims[shape.rank++] = conv->axes[axis].output;
    shape.dims[shape.rank++] = conv->filters;
    return pd_output(node, 0, PD_FLOAT32, &shape);
}

const pd_op pd_conv_ops[] = {
    {"Conv", 2, 3, 1, compile_conv, .flags = PD_OP_FLOAT_ONLY, .note = "One to three spatial axes."},
    {"ConvTranspose", 2, 3, 1, compile_conv_transpose, .flags = PD_OP_FLOAT_ONLY, .note = "One to three spatial axes."},
    {0},
};
