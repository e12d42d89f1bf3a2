/* Running sums and products along an axis. */
#include <math.h>
#include <string.h>

#include "engine/ops/lowering.h"

typedef enum { SUM, PRODUCT, LOG_SUM_EXP, INT_SUM, INT_PRODUCT } running_kind;

typedef struct {
    pd_around shape;
    bool exclusive, reverse;
    pd_binary_kernel *combine;
} running_params;

/* A longer sum would drift, so it is kept in double. */
enum { LONGEST_IN_FLOAT = 1024 };

typedef struct {
    double real;
    uint64_t integer;
} running_total;

static double log_add_exp(double a, double b)
{
    if (a == b)
        return a + M_LN2; /* also two equal infinities, whose difference is a NaN */
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

static inline running_total advance(running_kind kind, running_total total, const void *x, size_t at)
{
    if (kind == INT_SUM || kind == INT_PRODUCT) {
        uint64_t term = ((const uint64_t *)x)[at];

        return (running_total){.integer = kind == INT_SUM ? total.integer + term : total.integer * term};
    }

    double term = ((const float *)x)[at];

    return (running_total){kind == SUM       ? total.real + term
                           : kind == PRODUCT ? total.real * term
                                             : log_add_exp(total.real, term)};
}

static inline __attribute__((always_inline)) bool run_totals(running_kind kind, const pd_step *step, pd_frame *frame)
{
    static const running_total neutrals[] = {{0}, {1}, {-INFINITY}, {.integer = 0}, {.integer = 1}};
    const running_params p = *(const running_params *)step->params;
    const size_t block = p.shape.length * p.shape.inner, stride = p.reverse ? -p.shape.inner : p.shape.inner;
    const void *x = pd_in(step, frame, 0, 0);
    void *y = pd_out(step, frame, 0, 0);

    for (size_t outer = 0; outer < p.shape.outer * frame->samples; outer++)
        for (size_t i = 0; i < p.shape.inner; i++) {
            running_total total = neutrals[kind];
            size_t at = outer * block + i + (p.reverse ? block - p.shape.inner : 0);

            for (size_t k = 0; k < p.shape.length; k++, at += stride) {
                running_total next = advance(kind, total, x, at), result = p.exclusive ? total : next;

                if (kind == INT_SUM || kind == INT_PRODUCT)
                    ((uint64_t *)y)[at] = result.integer;
                else
                    ((float *)y)[at] = (float)result.real;
                total = next;
            }
            pd_worked(frame, p.shape.length * (kind == LOG_SUM_EXP ? 20 : 1));
        }
    return true;
}

#define DEFINE_RUN(name, kind)                             \
    static bool name(const pd_step *step, pd_frame *frame) \
    {                                                      \
        return run_totals(kind, step, frame);              \
    }

DEFINE_RUN(run_sum, SUM)
DEFINE_RUN(run_product, PRODUCT)
DEFINE_RUN(run_log_sum_exp, LOG_SUM_EXP)
DEFINE_RUN(run_int_sum, INT_SUM)
DEFINE_RUN(run_int_product, INT_PRODUCT)

/* Inclusive sums or products of long slices, a slice at a time. */
static bool run_slices(const pd_step *step, pd_frame *frame)
{
    const running_params *p = step->params;
    const size_t inner = p->shape.inner, block = p->shape.length * inner;
    const ptrdiff_t stride = p->reverse ? -(ptrdiff_t)inner : (ptrdiff_t)inner;

    for (size_t outer = 0; outer < p->shape.outer * frame->samples; outer++) {
        size_t first = outer * block + (p->reverse ? block - inner : 0);
        const float *x = (const float *)pd_in(step, frame, 0, 0) + first;
        float *y = memcpy((float *)pd_out(step, frame, 0, 0) + first, x, inner * sizeof *x);

        for (size_t k = 1; k < p->shape.length; k++, x += stride, y += stride) {
            p->combine(y + stride, y, 1, x + stride, 1, inner);
            pd_worked(frame, inner / 8);
        }
    }
    return true;
}

static bool compile_running(pd_node *node)
{
    static pd_run_function *const runs[] = {run_sum, run_product, run_log_sum_exp, run_int_sum, run_int_product};
    const pd_value *x = node->inputs[0];
    running_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    *p = (running_params){pd_around_axis(&x->shape, (size_t)pd_attribute_int(node, "axis", 0)),
                          pd_attribute_int(node, "exclusive", 0), pd_attribute_int(node, "reverse", 0)};
    node->run = runs[pd_attribute_int(node, "kind", 0) + (x->dtype == PD_FLOAT32 ? 0 : INT_SUM)];
    if ((node->run == run_sum || node->run == run_product) && !p->exclusive && p->shape.inner >= 8 &&
        p->shape.length <= LONGEST_IN_FLOAT) {
        p->combine = node->kernels->binary[node->run == run_sum ? PD_BINARY_ADD : PD_BINARY_MULTIPLY];
        node->run = run_slices;
    }
    node->sample_ns = x->count * (node->run == run_log_sum_exp ? 20 : 1);
    return pd_output(node, 0, x->dtype, &x->shape);
}

static bool compile_cumulative(pd_node *node)
{
    pd_value *x = node->inputs[0];
    int64_t given = pd_attribute_int(node, "axis", 0);
    size_t axis;

    if ((node->input_count > 1 && !pd_input_int(node, 1, &given)) || !pd_axis(node, given, x->shape.rank, &axis))
        return false;
    pd_carry_axes(node, 0, 0, 1U << axis);

    pd_value *y = PD_EMIT_WITH(node, "RunningTotal",
                               PD_ATTRIBUTES(PD_INT("kind", node->op->variant), PD_INT("axis", (int64_t)axis),
                                             PD_INT("exclusive", pd_attribute_int(node, "exclusive", 0)),
                                             PD_INT("reverse", pd_attribute_int(node, "reverse", 0))),
                               pd_to_wide(node, x));

    return pd_set_output(node, 0, pd_cast(node, y, x->dtype));
}

const pd_op pd_cumulative_ops[] = {
    {"CumSum", 2, 2, 1, compile_cumulative, .variant = SUM},
    {"CumProd", 2, 2, 1, compile_cumulative, .variant = PRODUCT},
    {"LogCumSumExp", 1, 1, 1, compile_cumulative, .flags = PD_OP_FLOAT_ONLY, .variant = LOG_SUM_EXP},
    {"RunningTotal", 1, 1, 1, compile_running, .flags = PD_OP_INTERNAL},
    {0},
};
