/* The normalisations. Those over trailing axes are one "Standardize" step; the rest lower to reductions. */
#include "engine/ops/lowering.h"
#include "kernels/normalize.h"

static const float DEFAULT_EPSILON = 1e-5f;

typedef struct {
    const pd_normalize_kernels *kernels;
    pd_standardization how;
    size_t rows, slice;
} standardize_params;

static bool run_standardize(const pd_step *step, pd_frame *frame)
{
    const standardize_params *p = step->params;
    const float *x = pd_in(step, frame, 0, 0);
    float *y = pd_out(step, frame, 0, 0);
    pd_standardization how = p->how;

    how.scale = pd_in(step, frame, 1, 0);
    how.bias = pd_in(step, frame, 2, 0);
    for (size_t row = 0, rows = p->rows * frame->samples; row < rows; row += p->slice) {
        size_t count = PD_MIN(p->slice, rows - row);

        p->kernels->standardize(y + row * how.length, x + row * how.length, count, &how);
        pd_worked(frame, count * (how.length / 4 + 10));
    }
    return true;
}

/* Over the axes from `axis` on. The scale and the bias are absent, or constants as long as those axes. */
static bool compile_standardize(pd_node *node)
{
    const pd_value *x = node->inputs[0];
    size_t axis = (size_t)pd_attribute_int(node, "axis", 0), length = pd_shape_span(&x->shape, axis, x->shape.rank);
    standardize_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    *p = (standardize_params){node->kernels->normalize,
                              {length, pd_attribute_float(node, "epsilon", 0), pd_attribute_int(node, "centers", 1)},
                              pd_shape_span(&x->shape, 0, axis),
                              pd_rows_per_slice(length + 16)};
    node->run = run_standardize;
    node->sample_ns = p->rows * (length / 4 + 15);
    return pd_output(node, 0, PD_FLOAT32, &x->shape);
}

static pd_value *standardize(pd_node *node, pd_value *x, size_t axis, bool centers, pd_value *scale, pd_value *bias)
{
    return PD_EMIT_WITH(node, "Standardize",
                        PD_ATTRIBUTES(PD_INT("axis", (int64_t)axis), PD_INT("centers", centers),
                                      PD_FLOAT("epsilon", pd_attribute_float(node, "epsilon", DEFAULT_EPSILON))),
                        x, scale, bias);
}

typedef struct {
    pd_value *mean, *deviations, *variance;
} moments;

static moments moments_over(pd_node *node, pd_value *x, unsigned axes)
{
    moments m = {.mean = pd_reduce(node, "ReduceMean", x, axes)};

    m.deviations = PD_EMIT(node, "Sub", x, m.mean);

    pd_value *squares = pd_reduce(node, "ReduceSumSquare", m.deviations, axes);

    if (squares)
        m.variance = PD_EMIT(node, "Mul", squares, pd_constant_float(node, (float)squares->count / (float)x->count));
    return m;
}

static pd_value *deviation(pd_node *node, pd_value *variance)
{
    pd_value *epsilon = pd_constant_float(node, pd_attribute_float(node, "epsilon", DEFAULT_EPSILON));

    return PD_EMIT(node, "Sqrt", PD_EMIT(node, "Add", variance, epsilon));
}

/* Whether it is absent, or a constant that is the same for every row and as long as one. */
static bool suits_kernel(const pd_value *factor, const pd_value *x, size_t axis)
{
    if (!factor)
        return true;

    size_t row_rank = x->shape.rank - axis, leading = factor->shape.rank - PD_MIN(factor->shape.rank, row_rank);

    return factor->data && pd_shape_span(&factor->shape, 0, leading) == 1 &&
           factor->count == pd_shape_span(&x->shape, axis, x->shape.rank);
}

static bool set_layer_statistics(pd_node *node, unsigned axes)
{
    moments m = moments_over(node, node->inputs[0], axes);

    pd_carry_axes(node, 0, 1, axes);
    pd_carry_axes(node, 0, 2, axes);
    return pd_set_output(node, 1, m.mean) &&
           pd_set_output(node, 2, PD_EMIT(node, "Reciprocal", deviation(node, m.variance)));
}

static bool compile_layer(pd_node *node)
{
    bool centers = node->op->variant;
    pd_value *x = node->inputs[0], *scale = node->inputs[1], *bias = centers ? node->inputs[2] : NULL, *y;
    size_t axis, rank = x->shape.rank;

    if (!pd_axis(node, pd_attribute_int(node, "axis", -1), rank, &axis) ||
        !pd_require_broadcast(node, "scale", scale, &x->shape) ||
        (bias && !pd_require_broadcast(node, "bias", bias, &x->shape)))
        return false;
    for (size_t input = 0; input < (bias ? 3U : 2U); input++)
        pd_carry_broadcast(node, input, 0, rank, rank - axis);
    if (suits_kernel(scale, x, axis) && suits_kernel(bias, x, axis)) {
        y = standardize(node, x, axis, centers, scale, bias);
    } else {
        y = PD_EMIT(node, "Mul", standardize(node, x, axis, centers, NULL, NULL), scale);
        y = bias ? PD_EMIT(node, "Add", y, bias) : y;
    }
    if (centers && (pd_wants_output(node, 1) || pd_wants_output(node, 2)) &&
        !set_layer_statistics(node, pd_axis_range(axis, rank)))
        return false;
    return pd_set_output(node, 0, y);
}

/* An input with an element for each channel, shaped to broadcast against x. */
static pd_value *per_channel(pd_node *node, size_t input)
{
    const pd_shape *x = &node->inputs[0]->shape;
    pd_shape shape = x->rank > 1 ? pd_column_shape(x->dims[1], x->rank - 1) : PD_SHAPE(1);

    return pd_require_shape(node, input, &PD_SHAPE(shape.dims[0])) ? pd_reshape(node, node->inputs[input], &shape)
                                                                   : NULL;
}

static bool set_running_statistic(pd_node *node, size_t output, pd_value *current)
{
    pd_value *running = node->inputs[2 + output];
    float momentum = pd_attribute_float(node, "momentum", 0.9f);
    pd_value *kept = PD_EMIT(node, "Mul", running, pd_constant_float(node, momentum));
    pd_value *added =
        PD_EMIT(node, "Mul", pd_reshape(node, current, &running->shape), pd_constant_float(node, 1 - momentum));

    return pd_set_output(node, output, PD_EMIT(node, "Add", kept, added));
}

/* Normalises by the request's own statistics, so its rows mix. */
static bool compile_batch_training(pd_node *node, pd_value *scale, pd_value *bias)
{
    pd_value *x = node->inputs[0];
    moments m = moments_over(node, x, pd_axis_range(0, x->shape.rank) & ~2U);
    pd_value *factor = PD_EMIT(node, "Div", scale, deviation(node, m.variance));

    return pd_set_output(node, 0, PD_EMIT(node, "Add", PD_EMIT(node, "Mul", m.deviations, factor), bias)) &&
           set_running_statistic(node, 1, m.mean) && set_running_statistic(node, 2, m.variance);
}

enum { BATCH_OUTPUTS = 5 };

/* One multiplication and one addition, which the passes fold into the layer before. */
static bool compile_batch(pd_node *node)
{
    if (!pd_require_rank(node, 0, 1, PD_MAX_RANK))
        return false;

    pd_value *x = node->inputs[0], *factors[4];
    bool is_spatial = pd_attribute_int(node, "spatial", 1) || x->shape.rank < 2;

    for (size_t i = 0; i < PD_COUNT(factors); i++) {
        factors[i] = is_spatial ? per_channel(node, i + 1) : node->inputs[i + 1];
        if (!factors[i] || (!is_spatial && !pd_require_broadcast(node, "parameter", factors[i], &x->shape)))
            return false;
    }
    if (pd_attribute_int(node, "training_mode", 0))
        return compile_batch_training(node, factors[0], factors[1]);
    for (size_t output = 1; output < BATCH_OUTPUTS; output++)
        if (pd_wants_output(node, output))
            return pd_refuse(node, "it has the outputs of training; export the model in evaluation mode");

    pd_value *scale = PD_EMIT(node, "Div", factors[0], deviation(node, factors[3]));
    pd_value *shift = PD_EMIT(node, "Sub", factors[1], PD_EMIT(node, "Mul", factors[2], scale));

    pd_carry_axes(node, 0, 0, is_spatial ? 2U : ~1U);
    return pd_set_output(node, 0, PD_EMIT(node, "Add", PD_EMIT(node, "Mul", x, scale), shift));
}

/* Averages [N, 1, C] within each group of channels, keeping its shape. */
static pd_value *group_mean(pd_node *node, pd_value *x, int64_t groups)
{
    if (!x)
        return NULL;

    pd_shape grouped = PD_SHAPE(x->shape.dims[0], groups, x->shape.dims[2] / groups);
    pd_value *mean = pd_reduce(node, "ReduceMean", pd_reshape(node, x, &grouped), 1U << 2);

    return pd_reshape(node, pd_expand(node, mean, &grouped), &x->shape);
}

/* Standardises each group of an image's channels, which come last, and scales each channel. */
static pd_value *scale_groups(pd_node *node, pd_value *image, int64_t groups, pd_value *scale)
{
    const pd_shape *shape = &image->shape;
    int64_t channels = shape->dims[shape->rank - 1], pixels = (int64_t)pd_shape_span(shape, 1, shape->rank - 1);
    pd_value *x = pd_reshape(node, image, &PD_SHAPE(shape->dims[0], pixels, channels));
    pd_value *deviations = PD_EMIT(node, "Sub", x, group_mean(node, pd_reduce(node, "ReduceMean", x, 2U), groups));
    pd_value *squares = group_mean(node, pd_reduce(node, "ReduceSumSquare", deviations, 2U), groups);
    pd_value *variance = PD_EMIT(node, "Div", squares, pd_constant_float(node, (float)pixels));
    pd_value *factor = PD_EMIT(node, "Div", scale, deviation(node, variance));

    return pd_reshape(node, PD_EMIT(node, "Mul", deviations, factor), shape);
}

/* Between convolutions, this spares two transposes. */
static pd_value *normalize_channels_last(pd_node *node, pd_value *image, int64_t groups, pd_value *scale,
                                         pd_value *bias)
{
    pd_value *y = groups == 1 ? PD_EMIT(node, "Mul", standardize(node, image, 1, true, NULL, NULL), scale)
                              : scale_groups(node, image, groups, scale);

    return pd_channels_first(node, PD_EMIT(node, "Add", y, bias));
}

static bool is_channels_last_inside(const pd_value *x)
{
    int64_t perm[PD_MAX_RANK];

    return pd_untransposed(x, perm) && (size_t)perm[1] == x->shape.rank - 1;
}

/* `scale` and `bias` are [C]. */
static pd_value *normalize_groups(pd_node *node, pd_value *x, int64_t groups, pd_value *scale, pd_value *bias)
{
    int64_t batch = x->shape.dims[0];
    pd_shape channels = pd_column_shape(x->shape.dims[1], x->shape.rank - 1);

    if (!x->count)
        return x;
    if (is_channels_last_inside(x)) {
        pd_value *image = pd_channels_last(node, x);

        return image ? normalize_channels_last(node, image, groups, scale, bias) : NULL;
    }

    pd_value *rows = pd_reshape(node, x, &PD_SHAPE(batch, groups, (int64_t)x->count / batch / groups));
    pd_value *y = pd_reshape(node, standardize(node, rows, 2, true, NULL, NULL), &x->shape);

    y = PD_EMIT(node, "Mul", y, pd_reshape(node, scale, &channels));
    return PD_EMIT(node, "Add", y, pd_reshape(node, bias, &channels));
}

/* Repeats a factor that has an element for each group, so that it has one for each channel. */
static pd_value *spread_over_channels(pd_node *node, pd_value *factor, int64_t channels)
{
    const int64_t groups = factor->shape.dims[0];

    factor = pd_expand(node, pd_reshape(node, factor, &PD_SHAPE(groups, 1)), &PD_SHAPE(groups, channels / groups));
    return pd_reshape(node, factor, &PD_SHAPE(channels));
}

/* PyTorch exports GroupNorm as the instances of a convolution's image, reshaped to [N, groups, -1]. Gives that image,
 * or else x. */
static pd_value *ungrouped(pd_value *x)
{
    const pd_node *view = pd_producer(x, "View");
    pd_value *image = view ? view->inputs[0] : x;

    return view && is_channels_last_inside(image) && image->shape.dims[0] == x->shape.dims[0] &&
                   image->shape.dims[1] % x->shape.dims[1] == 0
               ? image
               : x;
}

static bool compile_instance(pd_node *node)
{
    pd_carry_axis(node, 0, 0, 0, 0);
    if (!pd_require_rank(node, 0, 2, PD_MAX_RANK) || !per_channel(node, 1) || !per_channel(node, 2))
        return false;
    if (!node->inputs[0]->count)
        return pd_set_output(node, 0, node->inputs[0]);

    const pd_shape *shape = &node->inputs[0]->shape;
    pd_value *x = ungrouped(node->inputs[0]);
    pd_value *scale = spread_over_channels(node, node->inputs[1], x->shape.dims[1]);
    pd_value *bias = spread_over_channels(node, node->inputs[2], x->shape.dims[1]);

    return pd_set_output(node, 0, pd_reshape(node, normalize_groups(node, x, shape->dims[1], scale, bias), shape));
}

/* Before opset 21, the scale and the bias have an element for each group. */
static pd_value *group_factor(pd_node *node, size_t input, int64_t groups, int64_t channels)
{
    pd_value *factor = node->inputs[input];

    if (!pd_require_shape(node, input, &PD_SHAPE(node->opset < 21 ? groups : channels)))
        return NULL;
    return node->opset < 21 ? spread_over_channels(node, factor, channels) : factor;
}

static bool compile_group(pd_node *node)
{
    if (!pd_require_rank(node, 0, 2, PD_MAX_RANK))
        return false;

    int64_t groups = pd_attribute_int(node, "num_groups", 0), channels = node->inputs[0]->shape.dims[1];

    if (groups < 1 || channels % groups)
        return pd_refuse(node, "num_groups is %lld, which does not divide %lld channels", (long long)groups,
                         (long long)channels);

    pd_value *scale = group_factor(node, 1, groups, channels), *bias = group_factor(node, 2, groups, channels);

    pd_carry_axis(node, 0, 0, 0, 0);
    return pd_set_output(node, 0, normalize_groups(node, node->inputs[0], groups, scale, bias));
}

static bool compile_lp(pd_node *node)
{
    pd_value *x = node->inputs[0];
    int64_t p = pd_attribute_int(node, "p", 2);
    size_t axis;

    if (!pd_axis(node, pd_attribute_int(node, "axis", -1), x->shape.rank, &axis))
        return false;
    if (p != 1 && p != 2)
        return pd_refuse(node, "p is %lld, expected 1 or 2", (long long)p);
    pd_carry_axes(node, 0, 0, 1U << axis);
    return pd_set_output(
        node, 0, pd_divide_unless_zero(node, x, pd_reduce(node, p == 1 ? "ReduceL1" : "ReduceL2", x, 1U << axis)));
}

static bool compile_mean_variance(pd_node *node)
{
    pd_value *x = node->inputs[0];
    pd_ints list =
        pd_has_attribute(node, "axes") ? pd_attribute_ints(node, "axes") : (pd_ints){(int64_t[]){0, 2, 3}, 3};
    unsigned axes;

    if (!pd_axes(node, list, x->shape.rank, &axes))
        return false;
    if (!list.count)
        axes = pd_axis_range(0, x->shape.rank);
    pd_carry_axes(node, 0, 0, axes);

    moments m = moments_over(node, x, axes);
    pd_value *epsilon = pd_constant_float(node, pd_attribute_float(node, "epsilon", 1e-9f));
    pd_value *divisor = PD_EMIT(node, "Add", PD_EMIT(node, "Sqrt", m.variance), epsilon);

    return pd_set_output(node, 0, PD_EMIT(node, "Div", m.deviations, divisor));
}

/* The mean over neighbouring channels is a pooling in which channels and pixels swap roles. */
static bool compile_local_response(pd_node *node)
{
    pd_value *x = node->inputs[0];
    int64_t size = pd_attribute_int(node, "size", 0);

    if (!pd_require_rank(node, 0, 2, PD_MAX_RANK))
        return false;
    if (size < 1)
        return pd_refuse(node, "size is %lld, expected at least 1", (long long)size);

    const int64_t pads[] = {(size - 1) / 2, size / 2};
    pd_shape flat = PD_SHAPE(x->shape.dims[0], x->shape.dims[1], (int64_t)pd_shape_span(&x->shape, 2, x->shape.rank));
    pd_value *squares = pd_channels_first(node, pd_reshape(node, PD_EMIT(node, "Mul", x, x), &flat));
    pd_value *y = PD_EMIT_WITH(
        node, "AveragePool",
        PD_ATTRIBUTES(PD_INTS("kernel_shape", &size, 1), PD_INTS("pads", pads, 2), PD_INT("count_include_pad", 1)),
        squares);

    y = PD_EMIT(node, "Mul", pd_channels_last(node, y),
                pd_constant_float(node, pd_attribute_float(node, "alpha", 1e-4f)));
    y = PD_EMIT(node, "Add", y, pd_constant_float(node, pd_attribute_float(node, "bias", 1)));
    y = PD_EMIT(node, "Pow", y, pd_constant_float(node, -pd_attribute_float(node, "beta", 0.75f)));
    pd_carry_axes(node, 0, 0, 2U);
    return pd_set_output(node, 0, PD_EMIT(node, "Mul", x, pd_reshape(node, y, &x->shape)));
}

const pd_op pd_normalization_ops[] = {
    {"BatchNormalization", 5, 5, BATCH_OUTPUTS, compile_batch, .flags = PD_OP_FLOAT_ONLY},
    {"LayerNormalization", 2, 3, 3, compile_layer, .flags = PD_OP_FLOAT_ONLY, .variant = true},
    {"RMSNormalization", 2, 2, 1, compile_layer, .flags = PD_OP_FLOAT_ONLY, .variant = false},
    {"InstanceNormalization", 3, 3, 1, compile_instance, .flags = PD_OP_FLOAT_ONLY},
    {"GroupNormalization", 3, 3, 1, compile_group, .flags = PD_OP_FLOAT_ONLY},
    {"LpNormalization", 1, 1, 1, compile_lp, .flags = PD_OP_FLOAT_ONLY},
    {"MeanVarianceNormalization", 1, 1, 1, compile_mean_variance, .flags = PD_OP_FLOAT_ONLY},
    {"LRN", 1, 1, 1, compile_local_response, .flags = PD_OP_FLOAT_ONLY},
    {"Standardize", 1, 3, 1, compile_standardize, .flags = PD_OP_INTERNAL},
    {0},
};
