/* Recognises the functions that exporters spell out in several operators. */
#include <math.h>
#include <string.h>

#include "engine/passes.h"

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
        if (is_scalar(node->inputs[1 - side], scalar) &&
            node->inputs[side]->shape.rank == node->outputs[0]->shape.rank)
            return node->inputs[side];
    return NULL;
}

/* value = *factor * result. */
static pd_value *without_factor(pd_value *value, float *factor)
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

    return value && without_factor(value, &factor) == x && is_near(factor, expected);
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

/* Whether x * gate = *factor * activation(x). */
static bool match_gate(const pd_value *x, const pd_value *gate, pd_activation *activation, float *factor)
{
    pd_value *logit = argument_of(gate, PD_UNARY_SIGMOID);

    *factor = 1;
    *activation = (pd_activation){0};
    if (logit && (logit == x || without_factor(logit, &activation->alpha) == x)) {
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
    }
    return activation->kind != PD_UNARY_IDENTITY;
}

static pd_value *gated(pd_node *node, pd_value *x, pd_value *gate, float outer_factor)
{
    pd_activation activation;
    float gate_factor, factor;

    if (!match_gate(x, without_factor(gate, &gate_factor), &activation, &factor))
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
        pd_value *x = without_factor(node->inputs[side], &factor);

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
    pd_value *scaled = without_factor(node->outputs[0], &outer);
    pd_value *x = without_factor(scaled, &inner);

    return x != scaled && pd_producer(x, "Apply") && inner > 1 && inner <= 6 && is_near(outer * inner, 1) ? x : NULL;
}

/* value = the mean of result along its last axis, which is kept; or NULL. */
static pd_value *averaged(const pd_value *value)
{
    const pd_node *mean = pd_producer(value, "ReduceMean");

    if (!mean || value->shape.rank == 0)
        return NULL;

    pd_shape expected = mean->inputs[0]->shape;
    expected.dims[value->shape.rank - 1] = 1;
    return pd_shape_equal(&expected, &value->shape) ? mean->inputs[0] : NULL;
}

static pd_value *layer_norm(pd_node *node, pd_value *x, float epsilon, pd_value *scale, pd_value *bias)
{
    int64_t width = x->shape.dims[x->shape.rank - 1];

    scale = PD_EMIT(node, "Expand", scale, pd_constant_ints(node, &width, 1));
    return PD_EMIT_WITH(node, "LayerNormalization", PD_ATTRIBUTES(PD_FLOAT("epsilon", epsilon)), x, scale, bias);
}

/* (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon) */
static pd_value *match_standardisation(pd_node *node)
{
    const pd_node *centring = pd_producer(node->inputs[0], "Sub");
    float epsilon;
    const pd_value *variance =
        beside_scalar(pd_producer(argument_of(node->inputs[1], PD_UNARY_SQRT), "Add"), true, &epsilon);

    if (!centring || !variance || averaged(centring->inputs[1]) != centring->inputs[0] ||
        argument_of(averaged(variance), PD_UNARY_SQUARE) != node->inputs[0])
        return NULL;
    return layer_norm(node, centring->inputs[0], epsilon, pd_constant_float(node, 1), NULL);
}

/* A scale or a bias after a LayerNormalization that has no bias yet. */
static pd_value *match_norm_parameter(pd_node *node, bool is_scale)
{
    for (size_t side = 0; side < 2; side++) {
        pd_node *norm = pd_producer(node->inputs[side], "LayerNormalization");
        pd_value *parameter = node->inputs[1 - side];

        if (!norm || norm->outputs[0] != node->inputs[side] || norm->inputs[2] || !norm->inputs[1]->data ||
            !parameter->data || !pd_shape_equal(&parameter->shape, &norm->inputs[1]->shape))
            continue;

        pd_value *scale = is_scale ? PD_EMIT(node, "Mul", norm->inputs[1], parameter) : norm->inputs[1];
        return pd_emit_again(norm, (pd_value *[]){norm->inputs[0], scale, is_scale ? NULL : parameter}, 0);
    }
    return NULL;
}

pd_value *pd_match_pattern(pd_node *node)
{
    const char *op = node->op->name;
    pd_value *result = NULL;

    if (!(node->op->flags & PD_OP_ELEMENTWISE) || node->outputs[0]->dtype != PD_FLOAT32)
        return NULL;
    if (strcmp(op, "Add") == 0)
        return match_norm_parameter(node, false);
    if (strcmp(op, "Mul") == 0) {
        result = match_gated(node);
        result = result ? result : match_norm_parameter(node, true);
    } else if (strcmp(op, "Div") == 0) {
        result = match_standardisation(node);
    }
    return result ? result : match_undone_factor(node);
}
