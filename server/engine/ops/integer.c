#include "engine/ops/integer.h"

#include <math.h>
#include <string.h>

#include "engine/ops/elements.h"

enum { INTEGER_PS = 2500 };

typedef struct {
    pd_walk walk;
    pd_integer_op op;
    pd_dtype a, b, y;
} integer_params;

static bool is_less(const integer_params *params, int64_t a, int64_t b)
{
    return params->a == PD_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}

/* The divisor is not 0. */
static int64_t divide(const integer_params *params, int64_t a, int64_t b)
{
    bool wants_quotient = params->op == PD_INTEGER_DIVIDE;

    if (params->a == PD_UINT64)
        return (int64_t)(wants_quotient ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b);
    if (b == -1) /* the least integer would trap */
        return wants_quotient ? (int64_t)(0 - (uint64_t)a) : 0;
    if (wants_quotient)
        return a / b;

    int64_t rest = a % b;
    return params->op == PD_INTEGER_MODULO && rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t power(int64_t base, int64_t exponent)
{
    uint64_t result = 1, square = (uint64_t)base;

    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        result *= bits & 1 ? square : 1;
    return (int64_t)result;
}

static float float_of_bits(int64_t bits)
{
    uint32_t narrow = (uint32_t)bits;
    float value;

    memcpy(&value, &narrow, sizeof value);
    return value;
}

static int64_t shift_right(const integer_params *params, int64_t a, uint64_t bits)
{
    if (params->a != PD_UINT64)
        return a >> PD_MIN(bits, 63);
    return bits < 64 ? (int64_t)((uint64_t)a >> bits) : 0;
}

__attribute__((always_inline)) static inline int64_t compute(const integer_params *params, pd_integer_op op, int64_t a,
                                                             int64_t b)
{
    switch (op) {
    case PD_INTEGER_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case PD_INTEGER_SUBTRACT:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case PD_INTEGER_MULTIPLY:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case PD_INTEGER_POWER:
        return power(a, b);
    case PD_INTEGER_FLOAT_POWER:
        return pd_truncate(pow((double)a, float_of_bits(b)), params->y);
    case PD_INTEGER_MIN:
        return is_less(params, a, b) ? a : b;
    case PD_INTEGER_MAX:
        return is_less(params, a, b) ? b : a;
    case PD_INTEGER_PRELU:
        return is_less(params, a, 0) ? (int64_t)((uint64_t)a * (uint64_t)b) : a;
    case PD_INTEGER_AND:
        return a & b;
    case PD_INTEGER_OR:
        return a | b;
    case PD_INTEGER_XOR:
        return a ^ b;
    case PD_INTEGER_SHIFT_LEFT:
        return (uint64_t)b < 64 ? (int64_t)((uint64_t)a << b) : 0;
    case PD_INTEGER_SHIFT_RIGHT:
        return shift_right(params, a, (uint64_t)b);
    case PD_INTEGER_EQUAL:
        return a == b;
    case PD_INTEGER_LESS:
        return is_less(params, a, b);
    case PD_INTEGER_LESS_OR_EQUAL:
        return !is_less(params, b, a);
    default:
        return divide(params, a, b);
    }
}

__attribute__((always_inline)) static inline bool compute_line(const pd_walk *walk, pd_integer_op op,
                                                               const pd_line *line, pd_error *err)
{
    const integer_params *params = (const integer_params *)walk;
    bool divides = op >= PD_INTEGER_DIVIDE && op <= PD_INTEGER_MODULO;
    const pd_walk_axis *axis = line->axis;
    int64_t a[PD_BLOCK], b[PD_BLOCK];

    for (ptrdiff_t done = 0; done < (ptrdiff_t)line->count; done += PD_BLOCK) {
        size_t count = PD_MIN(line->count - (size_t)done, PD_BLOCK);

        pd_load_ints(a, line->in[0] + done * axis->in[0], axis->in[0], params->a, count);
        pd_load_ints(b, line->in[1] + done * axis->in[1], axis->in[1], params->b, count);
        for (size_t i = 0; i < count; i++) {
            if (divides && b[i] == 0)
                return pd_fail(err, PD_BAD_INPUT, "it divides an integer by zero");
            a[i] = compute(params, op, a[i], b[i]);
        }
        pd_store_ints(line->out + done * axis->out, params->y, a, count);
    }
    return true;
}

/* The operations that masks are made of get loops of their own. */
static bool integer_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    pd_integer_op op = ((const integer_params *)walk)->op;

    switch (op) {
    case PD_INTEGER_AND:
        return compute_line(walk, PD_INTEGER_AND, line, err);
    case PD_INTEGER_XOR:
        return compute_line(walk, PD_INTEGER_XOR, line, err);
    case PD_INTEGER_EQUAL:
        return compute_line(walk, PD_INTEGER_EQUAL, line, err);
    default:
        return compute_line(walk, op, line, err);
    }
}

bool pd_compile_integers(pd_node *node, pd_integer_op op, pd_dtype dtype)
{
    integer_params *params = pd_params(node, sizeof *params);

    if (!params || !pd_elementwise_output(node, 2, dtype))
        return false;
    *params = (integer_params){.op = op, .a = node->inputs[0]->dtype, .b = node->inputs[1]->dtype, .y = dtype};
    if (op == PD_INTEGER_FLOAT_POWER)
        params->b = PD_UINT32;
    node->kernel = "integer";
    return pd_walk_broadcast(node, &params->walk, 2, integer_line, INTEGER_PS);
}
