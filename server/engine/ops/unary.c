/* Functions of one element: activations, and mathematics. */
#include <float.h>
#include <math.h>

#include "engine/graph.h"
#include "engine/ops/elements.h"
#include "engine/ops/lowering.h"

enum { KERNEL_PS = 250, LIBM_PS = 8000 };

typedef struct {
    pd_walk walk;
    pd_unary_kernel *kernel;
    float alpha, beta;
    float (*function)(float);
} unary_params;

static bool kernel_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    const unary_params *params = (const unary_params *)walk;

    params->kernel((float *)line->out, (const float *)line->in[0], line->count, params->alpha, params->beta);
    return true;
}

static bool compile_apply(pd_node *node)
{
    pd_activation activation = {(pd_unary)pd_attribute_int(node, "kind", 0), pd_attribute_float(node, "alpha", 0),
                                pd_attribute_float(node, "beta", 0)};
    unary_params *params = pd_params(node, sizeof *params);

    if (!params || !pd_elementwise_output(node, 1, PD_FLOAT32))
        return false;
    *params = (unary_params){{0}, node->kernels->unary[activation.kind], activation.alpha, activation.beta};
    node->as_activation = activation;
    node->kernel = "vector";
    return pd_walk_broadcast(node, &params->walk, 1, kernel_line, KERNEL_PS);
}

pd_value *pd_apply(pd_node *node, pd_activation activation, pd_value *x)
{
    return PD_EMIT_WITH(node, "Apply",
                        PD_ATTRIBUTES(PD_INT("kind", activation.kind), PD_FLOAT("alpha", activation.alpha),
                                      PD_FLOAT("beta", activation.beta)),
                        x);
}

static bool lower_to(pd_node *node, pd_unary kind, float alpha, float beta)
{
    return pd_elementwise_result(node, pd_apply(node, (pd_activation){kind, alpha, beta}, node->inputs[0]));
}

static bool compile_plain(pd_node *node)
{
    return lower_to(node, (pd_unary)node->op->variant, 0, 0);
}

static bool compile_with_alpha(pd_node *node)
{
    pd_unary kind = (pd_unary)node->op->variant;

    return lower_to(node, kind, pd_attribute_float(node, "alpha", kind == PD_UNARY_LEAKY_RELU ? 0.01F : 1), 0);
}

static bool compile_selu(pd_node *node)
{
    return lower_to(node, PD_UNARY_SELU, pd_attribute_float(node, "alpha", 1.67326319F),
                    pd_attribute_float(node, "gamma", 1.05070102F));
}

static bool compile_hard_sigmoid(pd_node *node)
{
    return lower_to(node, PD_UNARY_HARD_SIGMOID, pd_attribute_float(node, "alpha", 0.2F),
                    pd_attribute_float(node, "beta", 0.5F));
}

static bool compile_gelu(pd_node *node)
{
    bool is_tanh = pd_attribute_choice(node, "approximate", (const char *[]){"none", "tanh", NULL});

    return lower_to(node, is_tanh ? PD_UNARY_GELU_TANH : PD_UNARY_GELU, 0, 0);
}

/* Relu, Neg and Abs, which take integers too. */
static bool compile_any_number(pd_node *node)
{
    pd_value *x = node->inputs[0];

    if (x->dtype == PD_FLOAT32)
        return compile_plain(node);

    pd_value *zero = pd_constant_of(node, x->dtype, 0);
    pd_value *other = node->op->variant == PD_UNARY_RELU ? zero : PD_EMIT(node, "Sub", zero, x);
    if (node->op->variant == PD_UNARY_NEGATE)
        return pd_elementwise_result(node, other);
    return pd_elementwise_result(node, pd_is_unsigned(x->dtype) ? x : PD_EMIT(node, "Max", x, other));
}

static bool read_bound(pd_node *node, size_t input, const char *name, float *bound)
{
    const pd_value *value = node->inputs[input];

    *bound = pd_attribute_float(node, name, *bound);
    if (value && value->data && value->count == 1)
        *bound = *(const float *)value->data;
    return !value || (value->data && value->count == 1 && !isnan(*bound));
}

static bool compile_clip(pd_node *node)
{
    pd_value *x = node->inputs[0];
    float largest = node->opset < 11 ? FLT_MAX : INFINITY, low = -largest, high = largest;

    if (!pd_require_type(node, 1, x->dtype) || !pd_require_type(node, 2, x->dtype))
        return false;
    if (x->dtype == PD_FLOAT32 && read_bound(node, 1, "min", &low) && read_bound(node, 2, "max", &high))
        return lower_to(node, PD_UNARY_CLIP, low, high);
    for (size_t i = 1; i <= 2; i++) {
        pd_value *bound = node->inputs[i];

        if (bound)
            x = PD_EMIT(node, i == 1 ? "Max" : "Min", x,
                        bound->count == 1 ? pd_reshape(node, bound, &(pd_shape){0}) : bound);
    }
    return pd_elementwise_result(node, x);
}

static bool compile_shrink(pd_node *node)
{
    pd_value *x = pd_cast(node, node->inputs[0], PD_FLOAT32);
    pd_value *threshold = pd_constant_float(node, pd_attribute_float(node, "lambd", 0.5F));
    pd_value *bias = pd_constant_float(node, pd_attribute_float(node, "bias", 0));
    pd_value *is_low = PD_EMIT(node, "Less", x, PD_EMIT(node, "Neg", threshold));
    pd_value *is_small = PD_EMIT(node, "LessOrEqual", x, threshold);
    pd_value *rest = PD_EMIT(node, "Where", is_small, pd_constant_float(node, 0), PD_EMIT(node, "Sub", x, bias));
    pd_value *y = PD_EMIT(node, "Where", is_low, PD_EMIT(node, "Add", x, bias), rest);

    return pd_elementwise_result(node, pd_cast(node, y, node->inputs[0]->dtype));
}

static bool compile_gated(pd_node *node)
{
    const char *activation = node->op->variant == PD_UNARY_GELU ? "Gelu" : "Swish";
    pd_value *gate = PD_EMIT_WITH(node, activation, node->attributes, node->inputs[0]);

    return pd_elementwise_result(node, PD_EMIT(node, "Mul", gate, node->inputs[1]));
}

static float sign(float x)
{
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

/* The functions that networks seldom use, and that have no vector kernel. */
enum { ACOS, ACOSH, ASIN, ASINH, ATAN, ATANH, CEIL, COSH, ERFC, EXPM1, FLOOR, LOG1P, ROUND, SIGN, SINH, TAN };
static float (*const functions[])(float) = {
    [ACOS] = acosf,  [ACOSH] = acoshf, [ASIN] = asinf, [ASINH] = asinhf, [ATAN] = atanf,   [ATANH] = atanhf,
    [CEIL] = ceilf,  [COSH] = coshf,   [ERFC] = erfcf, [EXPM1] = expm1f, [FLOOR] = floorf, [LOG1P] = log1pf,
    [ROUND] = rintf, [SIGN] = sign,    [SINH] = sinhf, [TAN] = tanf,
};

static bool function_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    const unary_params *params = (const unary_params *)walk;

    for (size_t i = 0; i < line->count; i++)
        ((float *)line->out)[i] = params->function(((const float *)line->in[0])[i]);
    return true;
}

static bool compile_function(pd_node *node)
{
    unary_params *params = pd_params(node, sizeof *params);

    if (!params || !pd_elementwise_output(node, 1, PD_FLOAT32))
        return false;
    params->function = functions[node->op->variant];
    node->kernel = "scalar";
    return pd_walk_broadcast(node, &params->walk, 1, function_line, LIBM_PS);
}

/* Its results near -1 rest on the very digits that float32 drops. */
static bool compile_log1p(pd_node *node)
{
    const pd_signature *signature = &node->graph->compiler->network->signature;

    for (size_t i = 0; i < signature->input_count; i++)
        if (signature->inputs[i].dtype == PD_FLOAT64)
            return pd_refuse(node,
                             "float64 is computed as float32, which is too coarse for it; export the model as float32");
    return compile_function(node);
}

static bool compile_sign(pd_node *node)
{
    pd_value *x = node->inputs[0];

    if (x->dtype == PD_FLOAT32)
        return compile_function(node);
    return pd_elementwise_result(node, pd_cast(node, PD_EMIT(node, "Sign", pd_cast(node, x, PD_FLOAT32)), x->dtype));
}

#define FLOAT_OP(name, compile, which)                                               \
    {                                                                                \
        name, 1, 1, 1, compile, .flags = PD_OP_FLOAT_ONLY | PD_OP_ELEMENTWISE, which \
    }

const pd_op pd_unary_ops[] = {
    {"Apply", 1, 1, 1, compile_apply, .flags = PD_OP_FLOAT_ONLY | PD_OP_ELEMENTWISE | PD_OP_INTERNAL},
    {"Abs", 1, 1, 1, compile_any_number, .variant = PD_UNARY_ABS},
    {"Neg", 1, 1, 1, compile_any_number, .variant = PD_UNARY_NEGATE},
    {"Relu", 1, 1, 1, compile_any_number, .variant = PD_UNARY_RELU},
    {"Sign", 1, 1, 1, compile_sign, .flags = PD_OP_ELEMENTWISE, .variant = SIGN},
    {"Clip", 1, 3, 1, compile_clip},
    {"Shrink", 1, 1, 1, compile_shrink},
    {"GeGLU", 2, 2, 1, compile_gated, .flags = PD_OP_FLOAT_ONLY, .variant = PD_UNARY_GELU},
    {"SwiGLU", 2, 2, 1, compile_gated, .flags = PD_OP_FLOAT_ONLY, .variant = PD_UNARY_SWISH},
    FLOAT_OP("Celu", compile_with_alpha, PD_UNARY_CELU),
    FLOAT_OP("Elu", compile_with_alpha, PD_UNARY_ELU),
    FLOAT_OP("LeakyRelu", compile_with_alpha, PD_UNARY_LEAKY_RELU),
    FLOAT_OP("Swish", compile_with_alpha, PD_UNARY_SWISH),
    FLOAT_OP("ThresholdedRelu", compile_with_alpha, PD_UNARY_THRESHOLDED_RELU),
    FLOAT_OP("Gelu", compile_gelu, 0),
    FLOAT_OP("HardSigmoid", compile_hard_sigmoid, 0),
    FLOAT_OP("Selu", compile_selu, 0),
    FLOAT_OP("Cos", compile_plain, PD_UNARY_COS),
    FLOAT_OP("Erf", compile_plain, PD_UNARY_ERF),
    FLOAT_OP("Exp", compile_plain, PD_UNARY_EXP),
    FLOAT_OP("HardSwish", compile_plain, PD_UNARY_HARD_SWISH),
    FLOAT_OP("Log", compile_plain, PD_UNARY_LOG),
    FLOAT_OP("Mish", compile_plain, PD_UNARY_MISH),
    FLOAT_OP("Reciprocal", compile_plain, PD_UNARY_RECIPROCAL),
    FLOAT_OP("Sigmoid", compile_plain, PD_UNARY_SIGMOID),
    FLOAT_OP("Sin", compile_plain, PD_UNARY_SIN),
    FLOAT_OP("Softplus", compile_plain, PD_UNARY_SOFTPLUS),
    FLOAT_OP("Softsign", compile_plain, PD_UNARY_SOFTSIGN),
    FLOAT_OP("Sqrt", compile_plain, PD_UNARY_SQRT),
    FLOAT_OP("Tanh", compile_plain, PD_UNARY_TANH),
    FLOAT_OP("Acos", compile_function, ACOS),
    FLOAT_OP("Acosh", compile_function, ACOSH),
    FLOAT_OP("Asin", compile_function, ASIN),
    FLOAT_OP("Asinh", compile_function, ASINH),
    FLOAT_OP("Atan", compile_function, ATAN),
    FLOAT_OP("Atanh", compile_function, ATANH),
    FLOAT_OP("Ceil", compile_function, CEIL),
    FLOAT_OP("Cosh", compile_function, COSH),
    {"Erfc", 1, 1, 1, compile_function, .flags = PD_OP_FLOAT_ONLY | PD_OP_ELEMENTWISE, ERFC,
     .note = "Not part of ONNX, but tf2onnx writes it for TensorFlow's GELU."},
    FLOAT_OP("Expm1", compile_function, EXPM1),
    {"Log1p", 1, 1, 1, compile_log1p, .flags = PD_OP_FLOAT_ONLY | PD_OP_ELEMENTWISE, LOG1P,
     .note = "Not in a model with a float64 input."},
    FLOAT_OP("Floor", compile_function, FLOOR),
    FLOAT_OP("Round", compile_function, ROUND),
    FLOAT_OP("Sinh", compile_function, SINH),
    FLOAT_OP("Tan", compile_function, TAN),
    {0},
};
