/* Comparisons, logic, bitwise operators and Where. */
#include <math.h>
#include <string.h>

#include "engine/ops/elements.h"
#include "engine/ops/integer.h"

enum { SCALAR_PS = 700 };

typedef struct {
    pd_walk walk;
    pd_integer_op op;
} comparison_params;

static inline void compare_floats(const pd_line *line, pd_integer_op op)
{
    const float *a = (const float *)line->in[0], *b = (const float *)line->in[1];
    size_t a_step = line->axis->in[0] != 0, b_step = line->axis->in[1] != 0;
    bool *y = (bool *)line->out;

    for (size_t i = 0, count = line->count; i < count; i++) {
        float left = a[i * a_step], right = b[i * b_step];
        y[i] = op == PD_INTEGER_EQUAL ? left == right : op == PD_INTEGER_LESS ? left < right : left <= right;
    }
}

static bool comparison_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    compare_floats(line, ((const comparison_params *)walk)->op);
    return true;
}

static bool compile_comparison(pd_node *node)
{
    pd_integer_op op = (pd_integer_op)node->op->variant;

    if (!pd_require_type(node, 1, node->inputs[0]->dtype))
        return false;
    if (node->inputs[0]->dtype != PD_FLOAT32)
        return pd_compile_integers(node, op, PD_BOOL);

    comparison_params *params = pd_params(node, sizeof *params);
    if (!params || !pd_elementwise_output(node, 2, PD_BOOL))
        return false;
    params->op = op;
    return pd_walk_broadcast(node, &params->walk, 2, comparison_line, SCALAR_PS);
}

static bool compile_greater(pd_node *node)
{
    const char *mirrored = node->op->variant == PD_INTEGER_LESS ? "Less" : "LessOrEqual";

    return pd_elementwise_result(node, PD_EMIT(node, mirrored, node->inputs[1], node->inputs[0]));
}

static bool compile_is_nan(pd_node *node)
{
    return pd_elementwise_result(node, PD_EMIT(node, "Not", PD_EMIT(node, "Equal", node->inputs[0], node->inputs[0])));
}

static bool compile_is_inf(pd_node *node)
{
    bool negative = pd_attribute_int(node, "detect_negative", 1),
         positive = pd_attribute_int(node, "detect_positive", 1);
    pd_value *x = negative && positive ? PD_EMIT(node, "Abs", node->inputs[0]) : node->inputs[0];
    float sought = positive ? INFINITY : negative ? -INFINITY : NAN;

    return pd_elementwise_result(node, PD_EMIT(node, "Equal", x, pd_constant_float(node, sought)));
}

static bool compile_bits(pd_node *node, pd_integer_op op)
{
    pd_dtype dtype = node->inputs[0]->dtype;

    if (dtype == PD_FLOAT32)
        return pd_refuse(node, "its input is float32, expected integers or booleans");
    return pd_require_type(node, 1, dtype) && pd_compile_integers(node, op, dtype);
}

static bool compile_bitwise(pd_node *node)
{
    return compile_bits(node, (pd_integer_op)node->op->variant);
}

static bool compile_shift(pd_node *node)
{
    bool is_right = pd_attribute_choice(node, "direction", (const char *[]){"LEFT", "RIGHT", NULL});

    return compile_bits(node, is_right ? PD_INTEGER_SHIFT_RIGHT : PD_INTEGER_SHIFT_LEFT);
}

static bool compile_not(pd_node *node)
{
    pd_value *x = node->inputs[0];

    return pd_elementwise_result(node, PD_EMIT(node, "Xor", x, pd_constant_like(node, x, -1)));
}

static inline void choose(const pd_line *line, size_t size)
{
    const uint8_t *condition = line->in[0], *a = line->in[1], *b = line->in[2];
    pd_walk_axis axis = *line->axis;
    uint8_t *y = line->out;

    for (ptrdiff_t i = 0, count = (ptrdiff_t)line->count; i < count; i++) {
        uint64_t if_true = 0, if_false = 0, mask = 0 - (uint64_t)(condition[i * axis.in[0]] != 0);

        memcpy(&if_true, a + i * axis.in[1], size);
        memcpy(&if_false, b + i * axis.in[2], size);
        memcpy(y + i * (ptrdiff_t)size, &(uint64_t){(if_true & mask) | (if_false & ~mask)}, size);
    }
}

static bool where_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    size_t taken = *line->in[0] ? 1 : 2;

    if (line->axis->in[0] == 0 && line->axis->in[taken]) /* as with a mask over time steps */
        memcpy(line->out, line->in[taken], line->count * (size_t)line->axis->out);
    else if (line->axis->out == sizeof(float))
        choose(line, sizeof(float));
    else
        choose(line, (size_t)line->axis->out);
    return true;
}

static bool compile_where(pd_node *node)
{
    pd_dtype dtype = node->inputs[1]->dtype;
    pd_walk *walk = pd_params(node, sizeof *walk);

    return walk && pd_require_type(node, 0, PD_BOOL) && pd_require_type(node, 2, dtype) &&
           pd_elementwise_output(node, 3, dtype) && pd_walk_broadcast(node, walk, 3, where_line, SCALAR_PS);
}

#define BINARY_OP(name, compile, op)                                        \
    {                                                                       \
        name, 2, 2, 1, compile, .flags = PD_OP_ELEMENTWISE, .variant = (op) \
    }

const pd_op pd_logic_ops[] = {
    BINARY_OP("Equal", compile_comparison, PD_INTEGER_EQUAL),
    BINARY_OP("Less", compile_comparison, PD_INTEGER_LESS),
    BINARY_OP("LessOrEqual", compile_comparison, PD_INTEGER_LESS_OR_EQUAL),
    BINARY_OP("Greater", compile_greater, PD_INTEGER_LESS),
    BINARY_OP("GreaterOrEqual", compile_greater, PD_INTEGER_LESS_OR_EQUAL),
    BINARY_OP("And", compile_bitwise, PD_INTEGER_AND),
    BINARY_OP("Or", compile_bitwise, PD_INTEGER_OR),
    BINARY_OP("Xor", compile_bitwise, PD_INTEGER_XOR),
    BINARY_OP("BitwiseAnd", compile_bitwise, PD_INTEGER_AND),
    BINARY_OP("BitwiseOr", compile_bitwise, PD_INTEGER_OR),
    BINARY_OP("BitwiseXor", compile_bitwise, PD_INTEGER_XOR),
    BINARY_OP("BitShift", compile_shift, 0),
    {"Not", 1, 1, 1, compile_not},
    {"BitwiseNot", 1, 1, 1, compile_not},
    {"IsNaN", 1, 1, 1, compile_is_nan, .flags = PD_OP_FLOAT_ONLY},
    {"IsInf", 1, 1, 1, compile_is_inf, .flags = PD_OP_FLOAT_ONLY},
    {"Where", 3, 3, 1, compile_where, .flags = PD_OP_ELEMENTWISE},
    {0},
};
