/* Follows the batch size through the arithmetic that exporters do on shapes.
 *
 * An element whose value for one row is c stands for c * N^power. */
#include <string.h>

#include "engine/rows.h"

enum { MAX_ELEMENTS = 64 }; /* anything larger is no shape */

typedef struct {
    int64_t value, power;
} term;

static int64_t multiply(term a, term b)
{
    return (!a.value && !a.power) || (!b.value && !b.power) ? 0 : a.power + b.power;
}

static int64_t divide(term a, term b)
{
    return b.value > 0 && a.value % b.value == 0 && a.power >= b.power ? a.power - b.power : PD_UNKNOWN_POWER;
}

static int64_t add(term a, term b)
{
    return a.power == b.power || !b.value ? a.power : !a.value ? b.power : PD_UNKNOWN_POWER;
}

static int64_t compare_with_constant(term growing, int64_t constant)
{
    return growing.value > 0 && growing.value > constant ? 0 : PD_UNKNOWN_POWER;
}

/* As in Equal(shape, -1), whose answer is the same for every N from 1 on. */
static int64_t compare(term a, term b)
{
    if (a.power == b.power)
        return 0;
    return !b.power   ? compare_with_constant(a, b.value)
           : !a.power ? compare_with_constant(b, a.value)
                      : PD_UNKNOWN_POWER;
}

static const struct {
    const char *op;
    int64_t (*combine)(term a, term b);
} binary_rules[] = {
    {"Mul", multiply},    {"Div", divide},          {"Add", add},
    {"Sub", add},         {"Equal", compare},       {"Less", compare},
    {"Greater", compare}, {"LessOrEqual", compare}, {"GreaterOrEqual", compare},
};

static pd_value *powers_of(pd_node *node, size_t input)
{
    static const int64_t zeros[MAX_ELEMENTS];
    const pd_binding *binding = &node->proof->inputs[input];

    return pd_constant(node, PD_INT64, &binding->value->shape, binding->rows.powers ? binding->rows.powers : zeros);
}

static const int64_t *broadcast_ints(pd_node *node, pd_value *value, const pd_shape *shape)
{
    value = PD_EMIT(node, "Expand", pd_cast(node, value, PD_INT64), pd_constant_ints(node, shape->dims, shape->rank));
    return value ? value->data : NULL;
}

static const int64_t *follow_binary(pd_node *node, int64_t (*combine)(term, term))
{
    const pd_value *output = node->outputs[0];
    const int64_t *values[2], *powers[2];

    for (size_t i = 0; i < 2; i++) {
        values[i] = broadcast_ints(node, node->proof->inputs[i].value, &output->shape);
        powers[i] = broadcast_ints(node, powers_of(node, i), &output->shape);
    }

    int64_t *result = pd_compile_memory(node, output->count, sizeof *result);
    for (size_t i = 0; result && i < output->count; i++) {
        term a = {values[0][i], powers[0][i]}, b = {values[1][i], powers[1][i]};

        result[i] = PD_MAX(a.power, b.power) >= PD_UNKNOWN_POWER ? PD_UNKNOWN_POWER : combine(a, b);
    }
    return result;
}

/* Does to the powers what the node does to inputs [first, end); its other inputs must not depend on N. */
static const int64_t *follow_moves(pd_node *node, size_t first, size_t end, size_t output)
{
    pd_value **inputs = pd_compile_memory(node, node->input_count, sizeof *inputs);

    for (size_t i = 0; inputs && i < node->input_count; i++) {
        if (i >= first && i < end)
            inputs[i] = powers_of(node, i);
        else if (pd_input_rows(node, i).powers)
            return NULL;
        else
            inputs[i] = node->proof->inputs[i].value;
    }

    pd_value *moved = inputs ? pd_emit_again(node, inputs, output) : NULL;
    return moved ? moved->data : NULL;
}

/* A product of all the elements, as in the size of a flattened batch. */
static const int64_t *follow_product(pd_node *node)
{
    int64_t *sum = node->outputs[0]->count == 1 ? pd_compile_memory(node, 1, sizeof *sum) : NULL;

    for (size_t i = 0; sum && i < node->proof->inputs[0].value->count; i++)
        *sum = PD_MIN(*sum + pd_input_power(node, 0, i), PD_UNKNOWN_POWER);
    return pd_input_rows(node, 1).powers ? NULL : sum;
}

static bool holds_sizes(const pd_value *value)
{
    return value && (value->dtype == PD_INT64 || value->dtype == PD_INT32);
}

static bool is_op(const pd_node *node, const char *name)
{
    return strcmp(node->op->name, name) == 0;
}

static const int64_t *follow(pd_node *node, size_t output)
{
    if (node->op->flags & PD_OP_SELECTS)
        return follow_moves(node, 0, 1, output);
    if (is_op(node, "Concat"))
        return follow_moves(node, 0, node->input_count, output);
    if (is_op(node, "Where"))
        return follow_moves(node, 1, 3, output);
    if (is_op(node, "ReduceProd"))
        return follow_product(node);

    /* tf2onnx slices shapes as floats. */
    if (is_op(node, "Cast") && (holds_sizes(node->outputs[0]) || node->outputs[0]->dtype == PD_FLOAT32))
        return pd_input_rows(node, 0).powers;
    for (size_t i = 0; i < PD_COUNT(binary_rules); i++)
        if (is_op(node, binary_rules[i].op) && holds_sizes(node->proof->inputs[0].value))
            return follow_binary(node, binary_rules[i].combine);
    return NULL;
}

bool pd_follow_powers(pd_node *node, size_t output, const int64_t **powers)
{
    size_t count = node->outputs[output]->count;

    *powers = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const pd_value *input = node->proof->inputs[i].value;
        if (input && (!input->data || input->count > MAX_ELEMENTS))
            return false;
    }

    const int64_t *followed = count <= MAX_ELEMENTS ? follow(node, output) : NULL;
    for (size_t i = 0; followed && i < count; i++)
        if (followed[i])
            *powers = followed;
    return followed != NULL;
}
