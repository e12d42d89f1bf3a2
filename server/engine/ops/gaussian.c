/* A policy's Gaussian heads: from means [N, A] and the logarithms of their standard deviations,
 * an action, which `squash` puts through tanh, and its log-probability [N]. */
#include <math.h>

#include "engine/ops/lowering.h"

enum { LIKELIEST, DRAW };
enum { LOG_STD, NOISE, UNSQUASHED, SQUASHED }; /* the density's inputs; any but the first may be absent */

typedef struct {
    size_t rows, width;
} density_params;

/* The sum of -log(1 - t^2) for t = tanh(u), as 2 |u| - 2 log(1 + |t|), which holds up where t rounds to 1. */
static inline double squashing_term(const float *u, const float *t, size_t count)
{
    enum { FACTORS = 64 }; /* of at most 2 each, which share a logarithm */
    double sum = 0;

    for (size_t first = 0; first < count; first += FACTORS) {
        double product = 1;

        for (size_t i = first; i < PD_MIN(first + FACTORS, count); i++) {
            sum += fabsf(u[i]);
            product *= 1 + (double)fabsf(t[i]);
        }
        sum -= logf((float)product);
    }
    return 2 * sum;
}

static bool run_density(const pd_step *step, pd_frame *frame)
{
    const density_params *p = step->params;
    float *log_prob = pd_out(step, frame, 0, 0);

    for (size_t sample = 0; sample < frame->samples; sample++) {
        const float *log_std = pd_in(step, frame, LOG_STD, sample), *noise = pd_in(step, frame, NOISE, sample);
        const float *u = pd_in(step, frame, UNSQUASHED, sample), *t = pd_in(step, frame, SQUASHED, sample);

        for (size_t first = 0, row = 0; row < p->rows; row++, first += p->width) {
            double sum = (double)p->width * -0.5 * log(2 * M_PI);

            for (size_t i = first; i < first + p->width; i++)
                sum -= log_std[i] + (noise ? 0.5f * noise[i] * noise[i] : 0);
            *log_prob++ = (float)(t ? sum + squashing_term(u + first, t + first, p->width) : sum);
            pd_worked(frame, 2 * p->width + 10);
        }
    }
    return true;
}

/* All its inputs have one shape. */
static bool compile_density(pd_node *node)
{
    const int64_t *dims = node->inputs[LOG_STD]->shape.dims;
    density_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    *p = (density_params){(size_t)dims[0], (size_t)dims[1]};
    node->run = run_density;
    node->sample_ns = p->rows * (2 * p->width + 10);
    return pd_output(node, 0, PD_FLOAT32, &PD_SHAPE(dims[0]));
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

    pd_value *noise = draws ? PD_EMIT(node, "RandomNormalLike", mean) : NULL;
    pd_value *u = draws ? PD_EMIT(node, "Add", mean, PD_EMIT(node, "Mul", noise, PD_EMIT(node, "Exp", log_std))) : mean;
    pd_value *t = squashes ? PD_EMIT(node, "Tanh", u) : NULL;

    return pd_set_output(node, 0, squashes ? t : u) &&
           (!pd_wants_output(node, 1) ||
            pd_set_output(node, 1,
                          PD_EMIT(node, "GaussianDensity", pd_expand(node, log_std, &mean->shape), noise, u, t)));
}

const pd_op pd_gaussian_ops[] = {
    {"LikeliestGaussian", 2, 2, 2, compile_gaussian, .flags = PD_OP_FLOAT_ONLY, .variant = LIKELIEST,
     .domain = PD_OWN_DOMAIN},
    {"DrawGaussian", 2, 2, 2, compile_gaussian, .flags = PD_OP_FLOAT_ONLY | PD_OP_RANDOM, .variant = DRAW,
     .domain = PD_OWN_DOMAIN},
    {"GaussianDensity", 1, 4, 1, compile_density, .flags = PD_OP_INTERNAL},
    {0},
};
