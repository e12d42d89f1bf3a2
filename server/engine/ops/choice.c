/* A policy's discrete heads: from logits [N, A], and optionally a mask [N, A] and an epsilon [N],
 * an index for each group of logits and the log-probability of a row's indices together.
 *
 * An index is allowed unless it is masked or its logit is -inf. The chances are the softmax of the
 * logits or, if `greedy`, epsilon shared among all allowed indices and the rest on the greatest. */
#include <math.h>

#include "engine/ops/lowering.h"
#include "engine/ops/random.h"

enum { LIKELIEST, DRAW };
enum { LOGITS, MASK, EPSILON };

typedef struct {
    const pd_kernels *kernels;
    uint64_t stream;
    size_t rows, width, group_count;
    size_t draw_count; /* for one sample */
    size_t *sizes;
    bool is_greedy, wants_log_prob;
} choice_params;

/* One group of one row. */
typedef struct {
    const float *logits;
    const uint8_t *mask;  /* NULL allows all */
    const float *uniform; /* two draws; NULL takes the likeliest */
    size_t size;
    size_t best, allowed_count; /* set by survey */
} group;

static inline bool is_allowed(const group *g, size_t i)
{
    return (!g->mask || g->mask[i]) & (g->logits[i] != -INFINITY);
}

__attribute__((cold)) static bool fail_group(const group *g, pd_error *err)
{
    bool is_all_masked = g->mask != NULL;

    for (size_t i = 0; i < g->size; i++) {
        if (is_allowed(g, i))
            return pd_fail(err, PD_BAD_INPUT, "the model gave a NaN; check the observation and the weights");
        is_all_masked = is_all_masked && !g->mask[i];
    }
    return pd_fail(err, PD_BAD_INPUT,
                   is_all_masked ? "the mask allows no action" : "the model gave -inf for every allowed action");
}

static inline bool survey(group *g, pd_error *err)
{
    float greatest = -INFINITY;
    bool has_nan = false;

    g->best = g->allowed_count = 0;
    for (size_t i = 0; i < g->size; i++) {
        float logit = !g->mask || g->mask[i] ? g->logits[i] : -INFINITY;

        has_nan |= isnan(logit);
        g->allowed_count += logit > -INFINITY;
        g->best = logit > greatest ? i : g->best;
        greatest = logit > greatest ? logit : greatest;
    }
    return (g->allowed_count && !has_nan) || fail_group(g, err);
}

static inline size_t choose_greedily(const group *g, float epsilon, float *log_prob)
{
    size_t choice = g->best;

    if (g->uniform && g->uniform[0] < epsilon) {
        size_t skip = (size_t)((double)g->uniform[1] * (double)g->allowed_count);

        for (choice = 0; !is_allowed(g, choice) || skip-- > 0;)
            choice++;
    }
    if (epsilon > 0)
        *log_prob += logf(epsilon / (float)g->allowed_count + (choice == g->best ? 1 - epsilon : 0));
    return choice;
}

/* The logit less the greatest. Logits of +inf count as equal. */
static inline float shifted(const group *g, size_t i)
{
    return g->logits[i] == g->logits[g->best] ? 0 : g->logits[i] - g->logits[g->best];
}

/* `weights` has room for the group. The target is below the total, and an index of weight 0 cannot pass it. */
static inline size_t choose_by_softmax(const choice_params *p, const group *g, float *weights, float *log_prob)
{
    size_t choice = g->uniform ? 0 : g->best;
    double total = 0, sum = 0;

    for (size_t i = 0; i < g->size; i++)
        weights[i] = !g->mask || g->mask[i] ? shifted(g, i) : -INFINITY;
    pd_activate(p->kernels, &(pd_activation){PD_UNARY_EXP}, weights, weights, g->size);
    for (size_t i = 0; i < g->size; i++)
        total += weights[i];
    for (size_t i = 0; g->uniform && i + 1 < g->size; i++) {
        sum += weights[i];
        choice += sum <= g->uniform[0] * total;
    }
    *log_prob += shifted(g, choice) - logf((float)total);
    return choice;
}

/* `g` starts at the row, and ends at the next. */
static inline bool choose_row(const choice_params *p, group *g, float epsilon, int64_t *choices, float *log_prob,
                              pd_frame *frame)
{
    if (!(epsilon >= 0 && epsilon <= 1))
        return pd_fail(frame->err, PD_BAD_INPUT, "epsilon is %g, expected a number from 0 to 1", (double)epsilon);
    for (size_t i = 0; i < p->group_count; i++) {
        g->size = p->sizes[i];
        if (!survey(g, frame->err)) {
            if (p->group_count > 1)
                pd_error_append(frame->err, " (in group %zu)", i);
            return false;
        }
        if (p->is_greedy || !(g->uniform || p->wants_log_prob))
            choices[i] = (int64_t)choose_greedily(g, epsilon, log_prob);
        else
            choices[i] = (int64_t)choose_by_softmax(p, g, (float *)frame->scratch + p->draw_count, log_prob);
        g->logits += g->size;
        g->mask = g->mask ? g->mask + g->size : NULL;
        g->uniform = g->uniform ? g->uniform + 2 : NULL;
    }
    return true;
}

static bool run_choice(const pd_step *step, pd_frame *frame)
{
    const choice_params *p = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        group g = {pd_in(step, frame, LOGITS, sample), pd_in(step, frame, MASK, sample)};
        const float *epsilon = pd_in(step, frame, EPSILON, sample);
        int64_t *choices = pd_out(step, frame, 0, sample);

        if (p->draw_count) {
            pd_draw_uniform(frame->scratch, p->draw_count, &frame->draws[sample], p->stream, 0);
            g.uniform = frame->scratch;
        }
        for (size_t row = 0; row < p->rows; row++) {
            float log_prob = 0;

            if (!choose_row(p, &g, epsilon ? epsilon[row] : 0, choices + row * p->group_count, &log_prob, frame))
                return false;
            if (p->wants_log_prob)
                ((float *)pd_out(step, frame, 1, sample))[row] = log_prob;
            pd_worked(frame, 4 * p->width + 40 * p->group_count);
        }
    }
    return true;
}

static bool check_inputs(pd_node *node)
{
    const pd_shape *shape = &node->inputs[LOGITS]->shape;
    const pd_value *mask = node->inputs[MASK];

    if (shape->rank != 2 || shape->dims[1] == 0)
        return pd_refuse(node, "the logits have shape %s, expected [N, actions]", pd_shape_format(shape).text);
    if (mask && !pd_shape_equal(&mask->shape, shape))
        return pd_refuse(node, "the mask has shape %s, but the logits have %s", pd_shape_format(&mask->shape).text,
                         pd_shape_format(shape).text);
    return pd_require_type(node, LOGITS, PD_FLOAT32) && pd_require_type(node, MASK, PD_BOOL) &&
           pd_require_type(node, EPSILON, PD_FLOAT32) && pd_require_shape(node, EPSILON, &PD_SHAPE(shape->dims[0]));
}

static bool read_sizes(pd_node *node, choice_params *p, pd_ints sizes)
{
    size_t left = p->width;

    p->group_count = sizes.count;
    p->sizes = pd_plan_memory(node, sizes.count, sizeof *p->sizes);
    for (size_t i = 0; p->sizes && i < sizes.count; i++) {
        p->sizes[i] = (size_t)sizes.at[i];
        if (p->sizes[i] == 0 || p->sizes[i] > left || (i + 1 == sizes.count && p->sizes[i] != left))
            return pd_refuse(node, "its sizes must be positive and add up to the %zu logits", p->width);
        left -= p->sizes[i];
    }
    return p->sizes != NULL;
}

static bool compile_choice(pd_node *node)
{
    const int64_t *dims = node->inputs[LOGITS]->shape.dims;
    pd_ints sizes = pd_attribute_ints(node, "sizes");
    choice_params *p = pd_params(node, sizeof *p);

    if (!p || !check_inputs(node))
        return false;
    *p = (choice_params){node->kernels,
                         node->random_stream,
                         (size_t)dims[0],
                         (size_t)dims[1],
                         .is_greedy = pd_attribute_int(node, "greedy", 0),
                         .wants_log_prob = pd_wants_output(node, 1)};
    if (!read_sizes(node, p, sizes.count ? sizes : (pd_ints){&dims[1], 1}))
        return false;
    p->draw_count = node->op->variant == DRAW ? 2 * p->rows * p->group_count : 0;
    node->run = run_choice;
    node->scratch_size = (p->draw_count + p->width) * sizeof(float);
    node->sample_ns = p->rows * (4 * p->width + 40 * p->group_count);
    for (size_t input = LOGITS; input <= EPSILON; input++) {
        pd_carry_axis(node, input, 0, 0, 0);
        pd_carry_axis(node, input, 0, 1, 0);
    }
    return pd_output(node, 0, PD_INT64, sizes.count ? &PD_SHAPE(dims[0], (int64_t)sizes.count) : &PD_SHAPE(dims[0])) &&
           (!p->wants_log_prob || pd_output(node, 1, PD_FLOAT32, &PD_SHAPE(dims[0])));
}

const pd_op pd_choice_ops[] = {
    {"LikeliestIndex", 1, 3, 2, compile_choice, .variant = LIKELIEST, .domain = PD_OWN_DOMAIN},
    {"DrawIndex", 1, 3, 2, compile_choice, .flags = PD_OP_RANDOM, .variant = DRAW, .domain = PD_OWN_DOMAIN},
    {0},
};
