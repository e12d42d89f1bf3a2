#include <math.h>

#include "import/keras/call.h"

static double epsilon_of(pd_call *call)
{
    return pd_as_number(pd_option(call, "epsilon"), pd_same(call->type->names, "RMSNormalization") ? 1e-6 : 1e-3);
}

static pd_shape dims_along(const pd_value *x, pd_axes axes)
{
    pd_shape shape = {0};

    for (size_t axis = 0; axis < x->shape.rank; axis++)
        if (axes & PD_AXIS(axis))
            shape.dims[shape.rank++] = x->shape.dims[axis];
    return shape;
}

/* A variable with one element for each position along `axes`, shaped to broadcast against x. NULL if absent. */
static pd_value *aligned(pd_call *call, const char *name, const pd_value *x, pd_axes axes)
{
    pd_value *weights = pd_weights(call->layer, name);

    return weights ? pd_align(pd_reshape(weights, dims_along(x, axes)), axes, x->shape.rank) : NULL;
}

static pd_value *scale_and_center(pd_call *call, pd_value *x, pd_axes axes)
{
    return pd_add(pd_mul(x, aligned(call, "gamma", x, axes)), aligned(call, "beta", x, axes));
}

static void declare_gamma_and_beta(pd_layer *layer)
{
    pd_declare_if(layer, "scale", "gamma");
    pd_declare_if(layer, "center", "beta");
}

static void declare_batch(pd_layer *layer)
{
    declare_gamma_and_beta(layer);
    pd_declare_untrained(layer, "moving_mean");
    pd_declare_untrained(layer, "moving_variance");
    if (pd_as_flag(pd_get(layer->config, "renorm"), false)) {
        pd_declare_untrained(layer, "moving_stddev");
        pd_declare_untrained(layer, "renorm_mean");
        pd_declare_untrained(layer, "renorm_stddev");
    }
}

/* A variable's elements, or `otherwise` for each if it is absent. */
static double *elements_of(pd_call *call, const char *name, pd_shape shape, double otherwise)
{
    pd_value *weights = pd_weights(call->layer, name);

    return pd_elements(weights ? pd_reshape(weights, shape) : pd_filled(call->builder, PD_FLOAT32, shape, otherwise));
}

static pd_value *convert_batch(pd_call *call)
{
    pd_value *x = pd_input(call);
    const pd_axes axes = pd_axes_or_last(call, x);
    const pd_shape shape = dims_along(x, axes);
    const double *mean = elements_of(call, "moving_mean", shape, 0),
                 *variance = elements_of(call, "moving_variance", shape, 1);
    double *scale = elements_of(call, "gamma", shape, 1), *offset = elements_of(call, "beta", shape, 0);
    const double epsilon = epsilon_of(call);

    if (call->layer->is_trainable)
        pd_expect_inference(call);
    for (size_t i = 0; i < pd_shape_count(&shape); i++) {
        scale[i] /= sqrt(variance[i] + epsilon);
        offset[i] -= mean[i] * scale[i];
    }
    x = pd_mul(x, pd_align(pd_numbers(call->builder, PD_FLOAT32, shape, scale), axes, x->shape.rank));
    return pd_add(x, pd_align(pd_numbers(call->builder, PD_FLOAT32, shape, offset), axes, x->shape.rank));
}

static bool is_rms_scaled(const pd_layer *layer)
{
    return pd_as_flag(pd_get(layer->config, "rms_scaling"), false);
}

static void declare_layer(pd_layer *layer)
{
    if (is_rms_scaled(layer))
        pd_declare(layer, "gamma");
    else
        declare_gamma_and_beta(layer);
}

static pd_value *divide_by_root(pd_call *call, pd_value *x, pd_value *squares)
{
    return pd_div(x, pd_unary("Sqrt", pd_shift(squares, epsilon_of(call))));
}

static pd_value *convert_layer(pd_call *call)
{
    pd_value *x = pd_input(call);
    const pd_axes axes = pd_axes_or_last(call, x);
    const size_t first = x->shape.rank - (size_t)__builtin_popcount(axes);
    pd_value *gamma = aligned(call, "gamma", x, axes);

    if (is_rms_scaled(call->layer) || axes == 0 || axes != PD_AXES(first, x->shape.rank)) {
        pd_value *centered = is_rms_scaled(call->layer) ? x : pd_sub(x, pd_reduce("ReduceMean", x, axes, true));
        return scale_and_center(call, divide_by_root(call, centered, pd_variance(x, axes, true)), axes);
    }
    if (!gamma)
        gamma = pd_filled(call->builder, PD_FLOAT32, dims_along(x, axes), 1);
    pd_value *y =
        pd_emit("LayerNormalization", PD_FLOAT32, x->shape, PD_VALUES(x, gamma, aligned(call, "beta", x, axes)));
    return pd_set_float(pd_set_int(y, "axis", first), "epsilon", epsilon_of(call));
}

static void declare_rms(pd_layer *layer)
{
    pd_declare(layer, "gamma");
}

static pd_value *convert_rms(pd_call *call)
{
    pd_value *x = pd_input(call);
    const pd_axes axes = pd_axes_or_last(call, x);

    return scale_and_center(call, divide_by_root(call, x, pd_reduce("ReduceMean", pd_mul(x, x), axes, true)), axes);
}

/* Each group is one "instance". */
static pd_value *convert_group(pd_call *call)
{
    const int64_t axis = pd_as_int(pd_option(call, "axis"), -1), asked = pd_as_int(pd_option(call, "groups"), 32);
    pd_value *x = pd_move_axis(pd_input(call), axis, 1);
    const int64_t groups = asked == -1 ? pd_dim(x, 1) : asked;

    if (groups < 1 || pd_dim(x, 1) % groups != 0)
        pd_refuse(call->job, "its channels cannot be split into its groups");
    if (!pd_is_keras_3(call->keras) && pd_input_mask(call, 0))
        pd_refuse(call->job, "a mask on its input is not supported");
    pd_value *grouped = pd_reshape(x, PD_DIMS(pd_dim(x, 0), groups, PD_FREE));
    pd_value *ones = pd_filled(call->builder, PD_FLOAT32, PD_DIMS(groups), 1);
    pd_value *zeros = pd_filled(call->builder, PD_FLOAT32, PD_DIMS(groups), 0);
    pd_value *y = pd_emit("InstanceNormalization", PD_FLOAT32, grouped->shape, PD_VALUES(grouped, ones, zeros));

    y = pd_reshape(pd_set_float(y, "epsilon", epsilon_of(call)), x->shape);
    return pd_move_axis(scale_and_center(call, y, PD_AXIS(1)), 1, axis);
}

static pd_value *convert_unit(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_l2_normalize(x, pd_axes_or_last(call, x), pd_is_keras_3(call->keras) ? 1e-24 : 1e-12);
}

static void declare_adapted(pd_layer *layer)
{
    if (pd_is_none(pd_get(layer->config, "mean"))) {
        pd_declare_untrained(layer, "mean");
        pd_declare_untrained(layer, "variance");
        pd_declare_untrained(layer, "count");
    }
}

/* Adapted statistics are variables; given ones are in the configuration, and may be one number for all. */
static pd_value *statistic(pd_call *call, const char *name, const pd_value *x)
{
    const pd_axes axes = pd_as_axes(pd_option(call, "axis"), x, 0);
    const pd_shape shape = dims_along(x, axes);

    if (pd_weights(call->layer, name))
        return aligned(call, name, x, axes);
    pd_value *given = pd_float(pd_operand(call, PD_BY_NAME, name));
    return pd_align(pd_reshape(pd_expand(given, shape), shape), axes, x->shape.rank);
}

static pd_value *convert_adapted(pd_call *call)
{
    pd_value *x = pd_input(call), *mean = statistic(call, "mean", x), *variance = statistic(call, "variance", x);
    double *roots = pd_elements(variance);

    for (size_t i = 0; i < pd_shape_count(&variance->shape); i++)
        roots[i] = sqrt(roots[i]) < 1e-7 ? 1e-7 : sqrt(roots[i]);
    pd_value *deviation = pd_numbers(call->builder, PD_FLOAT32, variance->shape, roots);
    return pd_is_on(call, "invert") ? pd_add(pd_mul(x, deviation), mean) : pd_div(pd_sub(x, mean), deviation);
}

const pd_layer_type pd_normalization_layers[] = {
    {"BatchNormalization|BatchNormalizationV1|SyncBatchNormalization", convert_batch, declare_batch, PD_KEEPS_MASK},
    {"LayerNormalization", convert_layer, declare_layer, PD_KEEPS_MASK},
    {"RMSNormalization", convert_rms, declare_rms},
    {"GroupNormalization", convert_group, declare_gamma_and_beta, PD_KEEPS_MASK},
    {"UnitNormalization", convert_unit, NULL, PD_KEEPS_MASK},
    {"Normalization", convert_adapted, declare_adapted, PD_KEEPS_MASK_IN_KERAS_3},
    {0},
};
