/* Recognises the functions that exporters spell out in several operators. */
#include <math.h>
#include <string.h>

#include "engine/passes.h"
#include "kernels/reduce.h"

/* Exporters print constants such as 1/6 with as few as six digits. */
static bool is_near(float found, float expected)
{
    return fabsf(found - expected) <= 4e-6F * fabsf(expected);
}

static bool is_scalar(const pd_value *value, float *scalar)
{
    if (!value->data || value->count != 1 || value->dtype != PD_FLOAT32)
        return false;
    *scalar = *(const float *)value->data;
    return true;
}

/* The other operand, if the node combines it with a scalar and keeps its shape. */
static pd_value *beside_scalar(const pd_node *node, bool commutes, float *scalar)
{
    for (size_t side = 0; node && side <= commutes; side++)
        if (is_scalar(node->inputs[1 - side], scalar) && node->inputs[side]->shape.rank == node->outputs[0]->shape.rank)
            return node->inputs[side];
    return NULL;
}

pd_value *pd_without_factor(pd_value *value, float *factor)
{
    pd_value *rest = beside_scalar(pd_producer(value, "Mul"), true, factor);

    if (rest)
        return rest;
    rest = beside_scalar(pd_producer(value, "Div"), false, factor);
    *factor = rest ? 1 / *factor : 1;
    return rest ? rest : value;
}

static bool is_multiple(pd_value *value, const pd_value *x, float expected)
{
    float factor;

    return value && pd_without_factor(value, &factor) == x && is_near(factor, expected);
}

/* value = result + term, or NULL. */
static pd_value *without_term(const pd_value *value, float term)
{
    float found;
    pd_value *rest = beside_scalar(pd_producer(value, "Add"), true, &found);

    return rest && found == term ? rest : NULL;
}

/* value = kind(result), or NULL. */
static pd_value *argument_of(const pd_value *value, pd_unary kind)
{
    const pd_node *node = pd_producer(value, "Apply");

    return node && node->as_activation.kind == kind ? node->inputs[0] : NULL;
}

static bool has_parameters(const pd_value *applied, float alpha, float beta)
{
    const pd_activation *activation = &applied->producer->as_activation;

    return is_near(activation->alpha, alpha) && is_near(activation->beta, beta);
}

/* The operand beside x, if `value` is this operator on x and something else; or NULL. */
static pd_value *beside(const pd_value *value, const char *op, const pd_value *x)
{
    const pd_node *node = pd_producer(value, op);

    return !node ? NULL : node->inputs[0] == x ? node->inputs[1] : node->inputs[1] == x ? node->inputs[0] : NULL;
}

/* value = sqrt(2 / pi) * (x + 0.044715 * x^3) */
static bool is_gelu_cubic(pd_value *value, const pd_value *x)
{
    float outer, inner;
    pd_value *term = value ? beside(pd_without_factor(value, &outer), "Add", x) : NULL;

    return term && argument_of(beside(pd_without_factor(term, &inner), "Mul", x), PD_UNARY_SQUARE) == x &&
           is_near(outer, 0.7978846F) && is_near(inner, 0.044715F);
}

/* Whether x * gate = *factor * activation(x). */
static bool match_gate(const pd_value *x, const pd_value *gate, pd_activation *activation, float *factor)
{
    pd_value *logit = argument_of(gate, PD_UNARY_SIGMOID);

    *factor = 1;
    *activation = (pd_activation){0};
    if (logit && (logit == x || pd_without_factor(logit, &activation->alpha) == x)) {
        activation->kind = logit == x ? PD_UNARY_SILU : PD_UNARY_SWISH;
    } else if (argument_of(argument_of(gate, PD_UNARY_TANH), PD_UNARY_SOFTPLUS) == x) {
        activation->kind = PD_UNARY_MISH;
    } else if (argument_of(gate, PD_UNARY_HARD_SIGMOID) == x && has_parameters(gate, 1.0F / 6, 0.5F)) {
        activation->kind = PD_UNARY_HARD_SWISH;
    } else if (without_term(argument_of(gate, PD_UNARY_CLIP), 3) == x && has_parameters(gate, 0, 6)) {
        activation->kind = PD_UNARY_HARD_SWISH;
        *factor = 6;
    } else if (is_multiple(argument_of(without_term(gate, 1), PD_UNARY_ERF), x, (float)M_SQRT1_2)) {
        activation->kind = PD_UNARY_GELU;
        *factor = 2;
    } else if (is_gelu_cubic(argument_of(without_term(gate, 1), PD_UNARY_TANH), x)) {
        activation->kind = PD_UNARY_GELU_TANH;
        *factor = 2;
    }
    return activation->kind != PD_UNARY_IDENTITY;
}

static pd_value *gated(pd_node *node, pd_value *x, pd_value *gate, float outer_factor)
{
    pd_activation activation;
    float gate_factor, factor;

    if (!match_gate(x, pd_without_factor(gate, &gate_factor), &activation, &factor))
        return NULL;
    factor *= gate_factor * outer_factor;
    x = pd_apply(node, activation, x);
    return is_near(factor, 1) ? x : PD_EMIT(node, "Mul", x, pd_constant_float(node, factor));
}

static pd_value *match_gated(pd_node *node)
{
    pd_value *result = NULL;

    for (size_t side = 0; side < 2 && !result; side++) {
        float factor;
        pd_value *x = pd_without_factor(node->inputs[side], &factor);

        result = gated(node, node->inputs[side], node->inputs[1 - side], 1);
        if (!result && x != node->inputs[side])
            result = gated(node, x, node->inputs[1 - side], factor);
    }
    return result;
}

/* The last factor of a gated activation, which undoes the one that match_gate left. */
static pd_value *match_undone_factor(pd_node *node)
{
    float outer, inner;
    pd_value *scaled = pd_without_factor(node->outputs[0], &outer);
    pd_value *x = pd_without_factor(scaled, &inner);

    return x != scaled && pd_producer(x, "Apply") && inner > 1 && inner <= 6 && is_near(outer * inner, 1) ? x : NULL;
}

/* value = the mean of result along its last axis, which is kept; or NULL. */
static pd_value *averaged(const pd_value *value)
{
    pd_node *sum = pd_producer(value, "ReduceMiddle");

    if (!sum || pd_attribute_int(sum, "kind", 0) != PD_REDUCE_SUM)
        return NULL;

    pd_shape kept = sum->inputs[0]->shape;
    int64_t width = kept.dims[kept.rank - 1];
    kept.dims[kept.rank - 1] = 1;
    return pd_shape_equal(&kept, &value->shape) && is_near(pd_attribute_float(sum, "scale", 1), 1 / (float)width)
               ? sum->inputs[0]
               : NULL;
}

/* d / sqrt(mean(d^2) + epsilon): RMSNorm, or LayerNorm if d = x - mean(x). */
static pd_value *match_standardisation(pd_node *node, pd_value *d, const pd_value *deviation)
{
    const pd_node *centring = pd_producer(d, "Sub");
    bool centers = centring && averaged(centring->inputs[1]) == centring->inputs[0];
    float epsilon;
    const pd_value *variance = beside_scalar(pd_producer(argument_of(deviation, PD_UNARY_SQRT), "Add"), true, &epsilon);

    if (!d || !variance || argument_of(averaged(variance), PD_UNARY_SQUARE) != d)
        return NULL;
    return PD_EMIT_WITH(node, "Standardize",
                        PD_ATTRIBUTES(PD_INT("axis", (int64_t)d->shape.rank - 1), PD_INT("centers", centers),
                                      PD_FLOAT("epsilon", epsilon)),
                        centers ? centring->inputs[0] : d);
}

/* value = 1 / result, or NULL. */
static const pd_value *inverted(const pd_value *value)
{
    const pd_node *division = pd_producer(value, "Div");
    float dividend;

    if (division && is_scalar(division->inputs[0], &dividend) && dividend == 1 &&
        division->inputs[1]->shape.rank == value->shape.rank)
        return division->inputs[1];
    return argument_of(value, PD_UNARY_RECIPROCAL);
}

/* A scale or a bias, one for each element of the last axis, after a standardisation that has no bias yet. */
static pd_value *match_norm_parameter(pd_node *node)
{
    bool is_scale = strcmp(node->op->name, "Mul") == 0;
    const pd_shape *shape = &node->outputs[0]->shape;

    for (size_t side = 0; side < 2; side++) {
        pd_node *norm = pd_producer(node->inputs[side], "Standardize");
        pd_value *given = node->inputs[1 - side];

        if (!norm || norm->inputs[2] || !pd_shape_equal(&node->inputs[side]->shape, shape) || !given->data ||
            pd_attribute_int(norm, "axis", 0) != (int64_t)shape->rank - 1 || given->shape.rank == 0 ||
            (int64_t)given->count != shape->dims[shape->rank - 1] ||
            (int64_t)given->count != given->shape.dims[given->shape.rank - 1])
            continue;

        pd_value *scale = norm->inputs[1];
        if (is_scale)
            scale = scale ? PD_EMIT(node, "Mul", scale, given) : given;
        return pd_emit_again(norm, (pd_value *[]){norm->inputs[0], scale, is_scale ? NULL : given}, 0);
    }
    return NULL;
}

/* Whether `sum` adds up `terms` along exactly one axis, which it keeps. */
static bool is_sum_along(const pd_value *sum, const pd_value *terms, int64_t *axis)
{
    pd_node *node = pd_producer(sum, "ReduceMiddle");
    size_t reduced = 0;

    if (!node || node->inputs[0] != terms || pd_attribute_int(node, "kind", 0) != PD_REDUCE_SUM ||
        pd_attribute_float(node, "scale", 1) != 1)
        return false;
    for (size_t i = 0; i < sum->shape.rank; i++) {
        if (sum->shape.dims[i] != terms->shape.dims[i]) {
            *axis = (int64_t)i;
            reduced++;
        }
    }
    return reduced == 1;
}

/* exp(x) / sum(exp(x)) */
static pd_value *match_softmax(pd_node *node)
{
    pd_value *x = argument_of(node->inputs[0], PD_UNARY_EXP);
    int64_t axis;

    if (!x || !is_sum_along(node->inputs[1], node->inputs[0], &axis))
        return NULL;
    return PD_EMIT_WITH(node, "Softmax", PD_ATTRIBUTES(PD_INT("axis", axis)), x);
}

/* x - log(sum(exp(x))) */
static pd_value *match_log_softmax(pd_node *node)
{
    const pd_value *sum = argument_of(node->inputs[1], PD_UNARY_LOG);
    const pd_node *adder = pd_producer(sum, "ReduceMiddle");
    int64_t axis;

    if (!adder || argument_of(adder->inputs[0], PD_UNARY_EXP) != node->inputs[0] ||
        !is_sum_along(sum, adder->inputs[0], &axis))
        return NULL;
    return PD_EMIT_WITH(node, "LogSoftmax", PD_ATTRIBUTES(PD_INT("axis", axis)), node->inputs[0]);
}

static pd_value *match_divided_by_deviation(pd_node *node)
{
    return match_standardisation(node, node->inputs[0], node->inputs[1]);
}

static pd_value *match_times_inverse_deviation(pd_node *node)
{
    return match_standardisation(node, node->inputs[0], inverted(node->inputs[1]));
}

pd_value *pd_match_pattern(pd_node *node)
{
    static const struct {
        const char *last_op;
        pd_value *(*match)(pd_node *node);
    } patterns[] = {
        {"Mul", match_gated},
        {"Mul", match_undone_factor},
        {"Div", match_undone_factor},
        {"Div", match_divided_by_deviation},
        {"Mul", match_times_inverse_deviation},
        {"Mul", match_norm_parameter},
        {"Add", match_norm_parameter},
        {"Div", match_softmax},
        {"Sub", match_log_softmax},
    };
    pd_value *result = NULL;

    if (!(node->op->flags & PD_OP_ELEMENTWISE) || node->outputs[0]->dtype != PD_FLOAT32)
        return NULL;
    for (size_t i = 0; i < PD_COUNT(patterns) && !result; i++)
        if (strcmp(node->op->name, patterns[i].last_op) == 0)
            result = patterns[i].match(node);
    return result;
}
