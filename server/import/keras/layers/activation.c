/* Activations, as functions and as layers. Their constants are Keras's defaults. */
#include "import/keras/layers/activation.h"

#include <math.h>

#define SLOPE "negative_slope|alpha"

static double parameter(pd_call *call, const char *keys, double otherwise)
{
    return pd_as_number(pd_option(call, keys), otherwise);
}

static pd_value *clip(pd_value *x, double low, double high)
{
    return pd_clip(x, pd_literal(x, low), pd_literal(x, high));
}

static pd_value *exceeds(pd_value *x, double threshold)
{
    return pd_compare("Greater", x, pd_literal(x, threshold));
}

static pd_value *leaky(pd_value *x, double slope)
{
    return pd_set_float(pd_unary("LeakyRelu", x), "alpha", slope);
}

static pd_value *plain(pd_call *call)
{
    return pd_unary(call->type->op, pd_input(call));
}

static pd_value *with_alpha(pd_call *call)
{
    return pd_set_float(plain(call), "alpha", parameter(call, "alpha", 1));
}

static pd_value *relu(pd_call *call)
{
    const double slope = parameter(call, SLOPE, 0);
    const double threshold = parameter(call, "threshold|theta", pd_same(call->type->names, "ThresholdedReLU"));
    const double top = parameter(call, "max_value", INFINITY);
    pd_value *x = pd_input(call);

    if (threshold == 0 && isinf(top))
        return slope == 0 ? pd_unary("Relu", x) : leaky(x, slope);

    pd_value *y = threshold == 0 ? x : pd_where(exceeds(x, threshold), x, pd_literal(x, 0));
    if (!isinf(top))
        y = clip(y, 0, top);
    return slope == 0 ? y : pd_sub(y, pd_scale(pd_unary("Relu", pd_sub(pd_literal(x, threshold), x)), slope));
}

static pd_value *relu6(pd_call *call)
{
    return clip(pd_input(call), 0, 6);
}

static pd_value *leaky_relu(pd_call *call)
{
    return leaky(pd_input(call), parameter(call, SLOPE, 0.2));
}

static pd_value *gelu(pd_call *call)
{
    /* keras.ops.gelu approximates by default, keras.activations.gelu does not. */
    const bool is_op =
        pd_is_among(pd_as_text(pd_get(call->config, "module"), ""), "keras.ops|keras.ops.nn|keras.src.ops.nn");

    return pd_set_text(plain(call), "approximate", pd_as_flag(pd_option(call, "approximate"), is_op) ? "tanh" : "none");
}

static pd_value *silu(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_mul(x, pd_unary("Sigmoid", pd_scale(x, parameter(call, "beta", 1))));
}

static pd_value *hard_sigmoid(pd_call *call)
{
    return pd_set_float(plain(call), "alpha", pd_hard_sigmoid_slope(call->keras));
}

static pd_value *hard_tanh(pd_call *call)
{
    return clip(pd_input(call), -1, 1);
}

static pd_value *hard_shrink(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_where(exceeds(pd_unary("Abs", x), parameter(call, "threshold", 0.5)), x, pd_literal(x, 0));
}

static pd_value *soft_shrink(pd_call *call)
{
    const double threshold = parameter(call, "threshold", 0.5);

    return pd_sub(pd_input(call), clip(pd_input(call), -threshold, threshold));
}

static pd_value *tanh_shrink(pd_call *call)
{
    return pd_sub(pd_input(call), pd_unary("Tanh", pd_input(call)));
}

static pd_value *threshold(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_where(pd_compare("Greater", x, pd_operand(call, 1, "threshold")), x,
                    pd_operand(call, 2, "default_value"));
}

static pd_value *log_sigmoid(pd_call *call)
{
    return pd_unary("Neg", pd_unary("Softplus", pd_unary("Neg", pd_input(call))));
}

static pd_value *sparse_sigmoid(pd_call *call)
{
    return pd_set_float(plain(call), "alpha", 0.5);
}

static pd_value *sparse_plus(pd_call *call)
{
    pd_value *x = pd_input(call), *shifted = pd_unary("Relu", pd_shift(x, 1));

    return pd_where(exceeds(x, 1), x, pd_scale(pd_mul(shifted, shifted), 0.25));
}

static pd_value *squareplus(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_scale(pd_add(x, pd_unary("Sqrt", pd_shift(pd_mul(x, x), parameter(call, "b", 4)))), 0.5);
}

static pd_value *glu(pd_call *call)
{
    const int64_t axis = pd_as_int(pd_option(call, "axis"), -1);
    pd_value *x = pd_input(call);

    return pd_mul(pd_part(x, axis, 0, 2), pd_unary("Sigmoid", pd_part(x, axis, 1, 2)));
}

static pd_value *softmax(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_softmax(x, pd_axes_or_last(call, x));
}

static pd_value *log_softmax(pd_call *call)
{
    pd_value *x = pd_input(call);
    const pd_axes axes = pd_axes_or_last(call, x);

    if (__builtin_popcount(axes) != 1)
        return pd_sub(x, pd_reduce("ReduceLogSumExp", x, axes, true));
    return pd_set_int(plain(call), "axis", __builtin_ctz(axes));
}

/* Lowers all by the one amount that leaves positive parts summing to 1: the largest of (top k's sum - 1) / k. */
static pd_value *sparsemax(pd_call *call)
{
    if (call->keras->version < PD_SPARSEMAX_IS_RIGHT)
        pd_refuse(call->job, "Keras before 3.16 computes sparsemax wrongly; to keep those results, " PD_EXPORT_ADVICE);

    const int64_t axis = pd_as_int(pd_option(call, "axis"), -1);
    pd_value *x = pd_move_axis(pd_input(call), axis, -1);
    pd_value *sums = pd_cumsum(pd_top_k(x, pd_dim(x, -1), &(pd_value *){NULL}), -1);
    pd_value *amounts = pd_div(pd_shift(sums, -1), pd_shift(pd_range(call->builder, pd_dim(x, -1)), 1));

    return pd_move_axis(pd_unary("Relu", pd_sub(x, pd_reduce("ReduceMax", amounts, PD_AXIS(pd_axis(x, -1)), true))), -1,
                        axis);
}

const pd_layer_type pd_activation_functions[] = {
    {"linear", pd_input_as_is},
    {"relu|re_lu", relu},
    {"relu6", relu6},
    {"leaky_relu", leaky_relu},
    {"elu", with_alpha, .op = "Elu"},
    {"celu", with_alpha, .op = "Celu"},
    {"selu", plain, .op = "Selu"},
    {"gelu", gelu, .op = "Gelu"},
    {"silu|swish", silu},
    {"hard_silu|hard_swish", plain, .op = "HardSwish"},
    {"mish", plain, .op = "Mish"},
    {"sigmoid", plain, .op = "Sigmoid"},
    {"hard_sigmoid", hard_sigmoid, .op = "HardSigmoid"},
    {"log_sigmoid", log_sigmoid},
    {"sparse_sigmoid", sparse_sigmoid, .op = "HardSigmoid"},
    {"tanh", plain, .op = "Tanh"},
    {"hard_tanh", hard_tanh},
    {"tanh_shrink", tanh_shrink},
    {"hard_shrink", hard_shrink},
    {"soft_shrink", soft_shrink},
    {"threshold", threshold},
    {"softplus", plain, .op = "Softplus"},
    {"sparse_plus", sparse_plus},
    {"squareplus", squareplus},
    {"softsign", plain, .op = "Softsign"},
    {"exponential", plain, .op = "Exp"},
    {"glu", glu},
    {"softmax|softmax_v2", softmax},
    {"log_softmax|log_softmax_v2", log_softmax, .op = "LogSoftmax"},
    {"sparsemax", sparsemax},
    {0},
};

static pd_value *convert_activation(pd_call *call)
{
    return pd_activate(call, call->layer, "activation", pd_input_as_is(call));
}

static pd_value *convert_leaky_relu(pd_call *call)
{
    return leaky(pd_input(call), parameter(call, SLOPE, 0.3));
}

static void declare_prelu(pd_layer *layer)
{
    pd_declare(layer, "alpha");
}

static pd_value *convert_prelu(pd_call *call)
{
    pd_value *x = pd_input(call), *slopes = pd_variable_of(call->layer, "alpha", x->shape.rank - 1);

    return pd_emit("PRelu", PD_FLOAT32, x->shape, PD_VALUES(x, slopes));
}

pd_value *pd_masked_softmax(pd_value *x, pd_axes axes, pd_value *mask)
{
    return pd_softmax(mask ? pd_where(mask, x, pd_literal(x, -1e9)) : x, axes);
}

pd_value *pd_softmax_layer(const pd_keras *keras, pd_value *x, pd_axes axes, pd_value *mask)
{
    pd_value *y = pd_masked_softmax(x, axes, mask);

    return mask && keras->version >= PD_SOFTMAX_ZEROES_MASKED ? pd_where(mask, y, pd_literal(y, 0)) : y;
}

static pd_value *convert_softmax(pd_call *call)
{
    pd_value *x = pd_input(call), *mask = pd_as_value(pd_argument(call, 1, "mask"), call->builder);

    if (mask && mask->dtype != PD_BOOL)
        mask = exceeds(mask, 0.5);
    return pd_softmax_layer(call->keras, x, pd_axes_or_last(call, x), mask ? mask : x->mask);
}

const pd_layer_type pd_activation_layers[] = {
    {"Activation", convert_activation, NULL, PD_KEEPS_MASK}, {"ReLU", relu, NULL, PD_KEEPS_MASK},
    {"ThresholdedReLU", relu, NULL, PD_KEEPS_MASK},          {"LeakyReLU", convert_leaky_relu, NULL, PD_KEEPS_MASK},
    {"PReLU", convert_prelu, declare_prelu, PD_KEEPS_MASK},  {"ELU", with_alpha, NULL, PD_KEEPS_MASK, "Elu"},
    {"Softmax", convert_softmax, NULL, PD_KEEPS_MASK},       {0},
};
