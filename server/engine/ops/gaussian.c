/* A policy's Gaussian heads: from means [N, A] and the logarithms of their standard deviations,
 * an action, which `squash` puts through tanh, and its log-probability [N]. */
#include <math.h>

#include "engine/ops/lowering.h"

enum { LIKELIEST, DRAW };

static pd_value *affine(pd_node *node, pd_value *x, float scale, float shift)
{
    return pd_apply(node, (pd_activation){PD_UNARY_AFFINE, scale, shift}, x);
}

/* -log(1 - tanh(u)^2) is 2 softplus(2u) - 2u - log 4, which stays exact where tanh(u) rounds to 1. */
static pd_value *squashing_term(pd_node *node, pd_value *u)
{
    pd_value *softplus = PD_EMIT(node, "Softplus", affine(node, u, 2, 0));

    return affine(node, PD_EMIT(node, "Sub", softplus, u), 2, -2 * (float)M_LN2);
}

static pd_value *log_probability(pd_node *node, pd_value *noise, pd_value *u, bool squashes)
{
    pd_value *log_peak = affine(node, node->inputs[1], -1, -0.5f * logf(2 * (float)M_PI));
    pd_value *terms = PD_EMIT(node, "Add", affine(node, PD_EMIT(node, "Mul", noise, noise), -0.5f, 0), log_peak);

    if (squashes)
        terms = PD_EMIT(node, "Add", terms, squashing_term(node, u));
    return pd_reshape(node, pd_reduce(node, "ReduceSum", terms, 1U << 1), &PD_SHAPE(node->inputs[0]->shape.dims[0]));
}

static bool compile_gaussian(pd_node *node)
{
    pd_value *mean = node->inputs[0], *log_std = node->inputs[1];
    bool draws = node->op->variant == DRAW, squashes = pd_attribute_int(node, "squash", 0);

    if (mean->shape.rank != 2)
        return pd_refuse(node, "the means have shape %s, expected [N, actions]", pd_shape_format(&mean->shape).text);
    if (!pd_require_broadcast(node, "log_std", log_std, &mean->shape))
        return false;
    for (size_t output = 0; output < 2; output++) {
        pd_carry_axis(node, 0, 0, output, 0);
        if (log_std->shape.rank == 2)
            pd_carry_axis(node, 1, 0, output, 0);
    }

    pd_value *noise = draws ? PD_EMIT(node, "RandomNormalLike", mean) : affine(node, mean, 0, 0);
    pd_value *u = draws ? PD_EMIT(node, "Add", mean, PD_EMIT(node, "Mul", noise, PD_EMIT(node, "Exp", log_std))) : mean;

    return pd_set_output(node, 0, squashes ? PD_EMIT(node, "Tanh", u) : u) &&
           (!pd_wants_output(node, 1) || pd_set_output(node, 1, log_probability(node, noise, u, squashes)));
}

const pd_op pd_gaussian_ops[] = {
    {"LikeliestGaussian", 2, 2, 2, compile_gaussian, .flags = PD_OP_FLOAT_ONLY, .variant = LIKELIEST,
     .domain = PD_OWN_DOMAIN},
    {"DrawGaussian", 2, 2, 2, compile_gaussian, .flags = PD_OP_FLOAT_ONLY | PD_OP_RANDOM, .variant = DRAW,
     .domain = PD_OWN_DOMAIN},
    {0},
};
