/* Comparisons, logic, bitwise operators and Where. */
#include <math.h>
#include <string.h>

#include "engine/ops/elements.h"
#include "engine/ops/integer.h"
#include "engine/ops/lowering.h"

enum { ELEMENT_PS = 400 };

typedef struct {
    pd_walk walk;
    pd_integer_op op;
} comparison_params;

/* Inlined with constant steps, these loops are vectorised. */
static inline void compare_floats(const pd_line *line, pd_integer_op op, size_t a_step, size_t b_step)
{
    const float *restrict a = (const float *)line->in[0], *restrict b = (const float *)line->in[1];
    uint8_t *restrict y = line->out;

    for (size_t i = 0, count = line->count; i < count; i++) {
        float left = a[i * a_step], right = b[i * b_step];
        y[i] = op == PD_INTEGER_EQUAL ? left == right : op == PD_INTEGER_LESS ? left < right : left <= right;
    }
}

static bool comparison_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    pd_integer_op op = ((const comparison_params *)walk)->op;

    if (!line->axis->in[0])
        compare_floats(line, op, 0, 1);
    else if (!line->axis->in[1])
        compare_floats(line, op, 1, 0);
    else
        compare_floats(line, op, 1, 1);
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
    return pd_walk_broadcast(node, &params->walk, 2, comparison_line, ELEMENT_PS);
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

    return pd_elementwise_result(node, PD_EMIT(node, "Xor", x, pd_constant_of(node, x->dtype, -1)));
}

static inline void choose_words(const pd_line *line, size_t a_step, size_t b_step)
{
    const uint8_t *restrict condition = line->in[0];
    const uint32_t *restrict a = (const uint32_t *)line->in[1], *restrict b = (const uint32_t *)line->in[2];
    uint32_t *restrict y = (uint32_t *)line->out;

    for (size_t i = 0, count = line->count; i < count; i++) {
        uint32_t mask = 0 - (uint32_t)(condition[i] != 0);
        y[i] = (a[i * a_step] & mask) | (b[i * b_step] & ~mask);
    }
}

static inline void choose_any(const pd_line *line, size_t size)
{
    const pd_walk_axis *axis = line->axis;

    for (ptrdiff_t i = 0; i < (ptrdiff_t)line->count; i++) {
        size_t taken = line->in[0][i * axis->in[0]] ? 1 : 2;
        memcpy(line->out + i * axis->out, line->in[taken] + i * axis->in[taken], size);
    }
}

static bool where_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    const ptrdiff_t *strides = line->axis->in;
    size_t taken = *line->in[0] ? 1 : 2;

    if (!strides[0] && strides[taken]) /* as with a mask over time steps */
        memcpy(line->out, line->in[taken], line->count * (size_t)line->axis->out);
    else if (line->axis->out != sizeof(uint32_t))
        choose_any(line, (size_t)line->axis->out);
    else if (!strides[0])
        choose_any(line, sizeof(uint32_t));
    else if (strides[1] && strides[2])
        choose_words(line, 1, 1);
    else if (strides[1])
        choose_words(line, 1, 0);
    else if (strides[2])
        choose_words(line, 0, 1);
    else
        choose_words(line, 0, 0);
    return true;
}

static bool compile_where(pd_node *node)
{
    pd_dtype dtype = node->inputs[1]->dtype;
    pd_walk *walk = pd_params(node, sizeof *walk);

    return walk && pd_require_type(node, 0, PD_BOOL) && pd_require_type(node, 2, dtype) &&
           pd_elementwise_output(node, 3, dtype) && pd_walk_broadcast(node, walk, 3, where_line, ELEMENT_PS);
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
