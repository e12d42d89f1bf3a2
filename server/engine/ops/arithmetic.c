/* Arithmetic on two or more tensors, with broadcasting. Integers are handed on to integer.c. */
#include <math.h>

#include "engine/ops/elements.h"
#include "engine/ops/integer.h"

enum { BLOCK = 2048, KERNEL_PS = 120, LIBM_PS = 8000 };

typedef struct {
    pd_walk walk;
    pd_binary_kernel *kernel;
    pd_binary_rows_kernel *rows_kernel;
    pd_unary_kernel *activate; /* may be NULL */
    float alpha, beta;
    bool is_floored;
} binary_params;

static bool kernel_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    ((const binary_params *)walk)
        ->kernel((float *)line->out, (const float *)line->in[0], line->axis->in[0] != 0, (const float *)line->in[1],
                 line->axis->in[1] != 0, line->count);
    return true;
}

/* A block at a time, which is still in the L1 cache for the activation. */
static bool activated_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    const binary_params *params = (const binary_params *)walk;
    const float *a = (const float *)line->in[0], *b = (const float *)line->in[1];
    size_t a_step = line->axis->in[0] != 0, b_step = line->axis->in[1] != 0;

    for (size_t done = 0; done < line->count; done += BLOCK) {
        size_t count = PD_MIN(line->count - done, BLOCK);
        float *y = (float *)line->out + done;

        params->kernel(y, a + done * a_step, a_step, b + done * b_step, b_step, count);
        params->activate(y, y, count, params->alpha, params->beta);
    }
    return true;
}

static void kernel_lines(const pd_walk *walk, const pd_line *first, const pd_walk_axis *outer, size_t count)
{
    const binary_params *params = (const binary_params *)walk;
    float *y = (float *)first->out;
    pd_binary_operand operands[2];

    for (size_t i = 0; i < PD_COUNT(operands); i++)
        operands[i] = (pd_binary_operand){(const float *)first->in[i], first->axis->in[i] != 0,
                                          (size_t)outer->in[i] / sizeof(float)};
    params->rows_kernel(y, operands, first->count, count);
    if (params->activate)
        params->activate(y, y, count * first->count, params->alpha, params->beta);
}

/* Repeats a short constant row, such as a bias for each channel, so that one call covers many rows. */
static bool lengthen_lines(pd_node *node, size_t side)
{
    pd_walk *walk = node->params;
    size_t width = walk->axes[0].size, rows = walk->axes[1].size, repeats = PD_MIN(rows, BLOCK / width);
    pd_value *row = node->inputs[side];

    while (repeats > 1 && rows % repeats)
        repeats--;
    if (repeats <= 1 || !row->data || row->count != width || !walk->axes[0].in[side] ||
        node->inputs[!side]->count != width * rows)
        return true;
    row = pd_reshape(node, row, &PD_SHAPE((int64_t)width));
    node->inputs[side] = PD_EMIT(node, "Tile", row, pd_constant_ints(node, &(int64_t){(int64_t)repeats}, 1));

    pd_value matrix = *node->outputs[0], other = *node->inputs[!side];
    pd_value *inputs[2];
    pd_node regrouped = *node;
    other.shape = matrix.shape = PD_SHAPE((int64_t)(rows / repeats), (int64_t)(repeats * width));
    inputs[side] = node->inputs[side];
    inputs[!side] = &other;
    regrouped.inputs = inputs;
    regrouped.outputs = &(pd_value *){&matrix};
    if (!inputs[side] || !pd_walk_broadcast(&regrouped, walk, 2, walk->visit, walk->ps_each))
        return false;
    node->sample_ns = regrouped.sample_ns;
    return true;
}

static bool prepare_binary(pd_node *node)
{
    const pd_activation *activation = &node->fusion.activation;
    binary_params *params = node->params;

    if (!node->fusion.accepts_activation) /* integers */
        return true;
    if (activation->kind) {
        params->walk.visit = activated_line;
        params->walk.ps_each += 2 * KERNEL_PS;
        params->activate = node->kernels->unary[activation->kind];
        params->alpha = activation->alpha;
        params->beta = activation->beta;
    }
    if (params->walk.rank == 2 && !lengthen_lines(node, node->inputs[1]->data != NULL))
        return false;
    pd_walk_short_lines(&params->walk, kernel_lines, BLOCK);
    return true;
}

static bool is_filled_with(const pd_value *value, float number)
{
    for (size_t i = 0; value->data && i < value->count; i++)
        if (((const float *)value->data)[i] != number)
            return false;
    return value->data != NULL;
}

/* The same result from fewer operators, or NULL. Exporters broadcast by adding zeros or multiplying by ones. */
static pd_value *simplify(pd_node *node, pd_binary kind, pd_value *a, pd_value *b)
{
    bool is_sum = kind == PD_BINARY_ADD || kind == PD_BINARY_SUBTRACT;
    bool is_product = kind == PD_BINARY_MULTIPLY || kind == PD_BINARY_DIVIDE || kind == PD_BINARY_POWER;

    if (!pd_shape_equal(&a->shape, &node->outputs[0]->shape))
        return NULL;
    if ((is_sum && is_filled_with(b, 0)) || (is_product && is_filled_with(b, 1)))
        return a;
    if ((kind == PD_BINARY_POWER && is_filled_with(b, 2)) || (kind == PD_BINARY_MULTIPLY && a == b))
        return pd_apply(node, (pd_activation){PD_UNARY_SQUARE}, a);
    if (kind == PD_BINARY_POWER && is_filled_with(b, 3))
        return PD_EMIT(node, "Mul", PD_EMIT(node, "Mul", a, a), a);
    if (kind == PD_BINARY_POWER && is_filled_with(b, 0.5F))
        return PD_EMIT(node, "Sqrt", a);
    if (kind == PD_BINARY_MAX && is_filled_with(b, 0))
        return PD_EMIT(node, "Relu", a);
    if (kind == PD_BINARY_PRELU && b->data && b->count == 1)
        return pd_apply(node, (pd_activation){PD_UNARY_LEAKY_RELU, *(const float *)b->data}, a);
    return NULL;
}

static bool compile_floats(pd_node *node, pd_binary kind)
{
    bool commutes = kind == PD_BINARY_ADD || kind == PD_BINARY_MULTIPLY || kind == PD_BINARY_MAX;

    if (!pd_elementwise_output(node, 2, PD_FLOAT32))
        return false;

    pd_value *simpler = simplify(node, kind, node->inputs[0], node->inputs[1]);
    if (!simpler && commutes)
        simpler = simplify(node, kind, node->inputs[1], node->inputs[0]);
    if (simpler)
        return pd_set_output(node, 0, simpler);

    binary_params *params = pd_params(node, sizeof *params);
    if (!params)
        return false;
    params->kernel = node->kernels->binary[kind];
    params->rows_kernel = node->kernels->binary_rows[kind];
    node->kernel = "vector";
    node->fusion.accepts_activation = true;
    return pd_walk_broadcast(node, &params->walk, 2, kernel_line, kind == PD_BINARY_POWER ? 20 * KERNEL_PS : KERNEL_PS);
}

static bool compile_binary(pd_node *node)
{
    static const pd_integer_op for_integers[PD_BINARY_COUNT] = {
        [PD_BINARY_ADD] = PD_INTEGER_ADD,           [PD_BINARY_SUBTRACT] = PD_INTEGER_SUBTRACT,
        [PD_BINARY_MULTIPLY] = PD_INTEGER_MULTIPLY, [PD_BINARY_DIVIDE] = PD_INTEGER_DIVIDE,
        [PD_BINARY_MIN] = PD_INTEGER_MIN,           [PD_BINARY_MAX] = PD_INTEGER_MAX,
        [PD_BINARY_PRELU] = PD_INTEGER_PRELU,
    };
    pd_dtype dtype = node->inputs[0]->dtype;

    if (!pd_require_type(node, 1, dtype))
        return false;
    if (dtype == PD_FLOAT32)
        return compile_floats(node, (pd_binary)node->op->variant);
    return pd_compile_integers(node, for_integers[node->op->variant], dtype);
}

static bool compile_pow(pd_node *node)
{
    pd_value *base = node->inputs[0], *exponent = node->inputs[1];

    if (base->dtype != PD_FLOAT32)
        return pd_compile_integers(node, exponent->dtype == PD_FLOAT32 ? PD_INTEGER_FLOAT_POWER : PD_INTEGER_POWER,
                                   base->dtype);
    if (exponent->dtype == PD_FLOAT32)
        return compile_floats(node, PD_BINARY_POWER);
    return pd_elementwise_result(node, PD_EMIT(node, "Pow", base, pd_cast(node, exponent, PD_FLOAT32)));
}

static bool remainder_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)line->count; i++) {
        float divisor = *(const float *)(line->in[1] + i * line->axis->in[1]);
        float rest = fmodf(*(const float *)(line->in[0] + i * line->axis->in[0]), divisor);

        if (((const binary_params *)walk)->is_floored)
            rest = rest == 0 ? copysignf(0, divisor) : (rest < 0) != (divisor < 0) ? rest + divisor : rest;
        ((float *)line->out)[i] = rest;
    }
    return true;
}

static bool compile_mod(pd_node *node)
{
    pd_dtype dtype = node->inputs[0]->dtype;
    bool is_floored = !pd_attribute_int(node, "fmod", 0);

    if (!pd_require_type(node, 1, dtype))
        return false;
    if (dtype != PD_FLOAT32)
        return pd_compile_integers(node, is_floored ? PD_INTEGER_MODULO : PD_INTEGER_REMAINDER, dtype);

    binary_params *params = pd_params(node, sizeof *params);
    if (!params || !pd_elementwise_output(node, 2, dtype))
        return false;
    params->is_floored = is_floored;
    return pd_walk_broadcast(node, &params->walk, 2, remainder_line, LIBM_PS);
}

static pd_value *combine_all(pd_node *node, const char *op)
{
    pd_value *result = node->inputs[0];

    for (size_t i = 1; i < node->input_count; i++)
        result = PD_EMIT(node, op, result, node->inputs[i]);
    return result;
}

static bool compile_extreme(pd_node *node)
{
    return node->input_count == 2 ? compile_binary(node)
                                  : pd_elementwise_result(node, combine_all(node, node->op->name));
}

static bool compile_sum(pd_node *node)
{
    return pd_elementwise_result(node, combine_all(node, "Add"));
}

static bool compile_mean(pd_node *node)
{
    pd_value *count = pd_constant_float(node, (float)node->input_count);

    return pd_elementwise_result(node, PD_EMIT(node, "Div", combine_all(node, "Add"), count));
}

const pd_op pd_arithmetic_ops[] = {
    {"Add", 2, 2, 1, compile_binary, prepare_binary, .flags = PD_OP_ELEMENTWISE, .variant = PD_BINARY_ADD},
    {"Sub", 2, 2, 1, compile_binary, prepare_binary, .flags = PD_OP_ELEMENTWISE, .variant = PD_BINARY_SUBTRACT},
    {"Mul", 2, 2, 1, compile_binary, prepare_binary, .flags = PD_OP_ELEMENTWISE, .variant = PD_BINARY_MULTIPLY},
    {"Div", 2, 2, 1, compile_binary, prepare_binary, .flags = PD_OP_ELEMENTWISE, .variant = PD_BINARY_DIVIDE,
     .note = "Dividing an integer by zero fails the request."},
    {"PRelu", 2, 2, 1, compile_binary, prepare_binary, .flags = PD_OP_ELEMENTWISE, .variant = PD_BINARY_PRELU},
    {"Pow", 2, 2, 1, compile_pow, prepare_binary, .flags = PD_OP_ELEMENTWISE},
    {"Mod", 2, 2, 1, compile_mod, .flags = PD_OP_ELEMENTWISE, .note = "Dividing an integer by zero fails the request."},
    {"Min", 1, PD_VARIADIC, 1, compile_extreme, prepare_binary, .flags = PD_OP_ELEMENTWISE, .variant = PD_BINARY_MIN},
    {"Max", 1, PD_VARIADIC, 1, compile_extreme, prepare_binary, .flags = PD_OP_ELEMENTWISE, .variant = PD_BINARY_MAX},
    {"Sum", 1, PD_VARIADIC, 1, compile_sum},
    {"Mean", 1, PD_VARIADIC, 1, compile_mean, .flags = PD_OP_FLOAT_ONLY},
    {0},
};
