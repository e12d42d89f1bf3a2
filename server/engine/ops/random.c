/* The random operators.
 *
 * A draw is Philox of its sample's pd_draw, its node and its position, so it is
 * the same in any batch and on any worker. A `seed` attribute is ignored: it
 * would give every client and every call the same numbers. */
#include "engine/ops/random.h"

#include <Random123/philox.h>
#include <math.h>
#include <string.h>

#include "engine/ops/lowering.h"

enum { UNIFORM, NORMAL };
enum { BLOCK = 8 }; /* 32-bit numbers from one call of Philox */

typedef struct {
    const pd_kernels *kernels;
    uint64_t stream;
    size_t count;
    float scale, shift, limit;
} draw_params;

void pd_draw_uniform(float *y, size_t count, const pd_draw *draw, uint64_t stream, size_t first)
{
    for (size_t at = 0; at < count; at += BLOCK) {
        philox4x64_ctr_t counter = {{(first + at) / BLOCK, stream, draw->step, draw->row}};
        philox4x64_ctr_t random = philox4x64(counter, ((philox4x64_key_t){{draw->seed, 0}}));
        uint32_t bits[BLOCK];

        memcpy(bits, &random, sizeof bits);
        for (size_t i = 0; i < PD_MIN(BLOCK, count - at); i++)
            y[at + i] = ((float)(bits[i] >> 9) + 0.5f) * 0x1p-23f;
    }
}

enum { CHUNK = 256 };

static void draw_uniform_chunk(const draw_params *p, float *y, size_t count, const pd_draw *draw, size_t first)
{
    pd_draw_uniform(y, count, draw, p->stream, first);
    for (size_t i = 0; i < count; i++) {
        float value = y[i] * p->scale + p->shift;

        y[i] = value > p->limit ? p->limit : value; /* rounding could reach the open end */
    }
}

/* Box and Muller's transform. */
static void draw_normal_chunk(const draw_params *p, float *y, size_t count, const pd_draw *draw, size_t first)
{
    float uniform[2 * CHUNK], *radii = uniform, *angles = uniform + count;

    pd_draw_uniform(uniform, 2 * count, draw, p->stream, 2 * first);
    for (size_t i = 0; i < count; i++)
        angles[i] *= 2 * (float)M_PI;
    pd_activate(p->kernels, &(pd_activation){PD_UNARY_LOG}, radii, radii, count);
    pd_activate(p->kernels, &(pd_activation){PD_UNARY_COS}, angles, angles, count);
    for (size_t i = 0; i < count; i++)
        y[i] = sqrtf(-2 * radii[i]) * angles[i] * p->scale + p->shift;
}

static inline bool run_draws(const pd_step *step, pd_frame *frame, int distribution)
{
    const draw_params *p = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++)
        for (size_t at = 0; at < p->count; at += CHUNK) {
            float *y = (float *)pd_out(step, frame, 0, sample) + at;
            size_t count = PD_MIN(CHUNK, p->count - at);

            (distribution == NORMAL ? draw_normal_chunk : draw_uniform_chunk)(p, y, count, &frame->draws[sample], at);
            pd_worked(frame, 6 * count + 20);
        }
    return true;
}

static bool run_uniform(const pd_step *step, pd_frame *frame)
{
    return run_draws(step, frame, UNIFORM);
}

static bool run_normal(const pd_step *step, pd_frame *frame)
{
    return run_draws(step, frame, NORMAL);
}

static bool define_draws(pd_node *node, const pd_shape *shape, pd_dtype default_type)
{
    draw_params *p = pd_params(node, sizeof *p);
    pd_dtype dtype;

    if (!p || !pd_compute_type(node, pd_attribute_int(node, "dtype", default_type), &dtype))
        return false;
    if (dtype != PD_FLOAT32)
        return pd_refuse(node, "it would draw %s, expected a float type", pd_dtype_name(dtype));
    if (!pd_output(node, 0, PD_FLOAT32, shape))
        return false;
    *p = (draw_params){node->kernels, node->random_stream, node->outputs[0]->count};
    if (node->op->variant == NORMAL) {
        p->scale = pd_attribute_float(node, "scale", 1);
        p->shift = pd_attribute_float(node, "mean", 0);
    } else {
        float low = pd_attribute_float(node, "low", 0), high = pd_attribute_float(node, "high", 1);

        p->scale = high - low;
        p->shift = low;
        p->limit = high > low ? nextafterf(high, low) : INFINITY;
    }
    node->run = node->op->variant == NORMAL ? run_normal : run_uniform;
    node->sample_ns = 6 * p->count + 20;
    return true;
}

static bool compile_draws(pd_node *node)
{
    pd_ints dims = pd_attribute_ints(node, "shape");
    pd_shape shape = {0};

    return pd_append_dims(node, &shape, dims.at, dims.count) && define_draws(node, &shape, PD_FLOAT32);
}

static bool compile_draws_like(pd_node *node)
{
    pd_carry_axes(node, 0, 0, 0);
    return define_draws(node, &node->inputs[0]->shape, node->inputs[0]->dtype);
}

static pd_value *emit_uniform(pd_node *node, const pd_shape *shape)
{
    return pd_emit(node, "RandomUniform", PD_ATTRIBUTES(PD_INTS("shape", shape->dims, shape->rank)), NULL, 0);
}

static bool compile_bernoulli(pd_node *node)
{
    pd_value *chance = node->inputs[0];
    pd_dtype dtype;

    if (!pd_compute_type(node, pd_attribute_int(node, "dtype", PD_FLOAT32), &dtype))
        return false;

    pd_value *y = pd_cast(node, PD_EMIT(node, "Less", emit_uniform(node, &chance->shape), chance), dtype);

    pd_carry_axes(node, 0, 0, 0);
    return pd_set_output(node, 0,
                         dtype == PD_FLOAT32 ? PD_EMIT(node, "Where", PD_EMIT(node, "IsNaN", chance), chance, y) : y);
}

typedef struct {
    size_t rows, classes, draws;
} choice_params;

/* The first class whose running total passes the target, so never one of probability 0. */
static int64_t choose(const double *totals, size_t classes, double target)
{
    size_t first = 0;

    for (size_t count = classes; count > 1; count -= count / 2)
        first += totals[first + count / 2 - 1] <= target ? count / 2 : 0;
    return (int64_t)first;
}

static bool run_choice(const pd_step *step, pd_frame *frame)
{
    const choice_params *p = step->params;
    const float *uniform = pd_in(step, frame, 1, 0);
    int64_t *y = pd_out(step, frame, 0, 0);
    double *totals = frame->scratch;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        const float *chances = pd_in(step, frame, 0, sample);

        for (size_t row = 0; row < p->rows; row++) {
            double total = 0;

            for (size_t i = 0; i < p->classes; i++)
                totals[i] = total += *chances++;
            if (!(total > 0))
                return pd_fail(frame->err, PD_BAD_INPUT, "its logits hold a NaN or +inf, or allow no class");
            for (size_t i = 0; i < p->draws; i++)
                *y++ = choose(totals, p->classes, *uniform++ * total);
            pd_worked(frame, p->classes + 5 * p->draws);
        }
    }
    return true;
}

/* Takes probabilities [rows, classes] and uniform draws [rows, draws]. */
static bool compile_choice(pd_node *node)
{
    const pd_shape *shape = &node->inputs[1]->shape;
    choice_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    *p = (choice_params){(size_t)shape->dims[0], (size_t)node->inputs[0]->shape.dims[1], (size_t)shape->dims[1]};
    node->run = run_choice;
    node->scratch_size = p->rows ? p->classes * sizeof(double) : 0;
    return pd_output(node, 0, PD_INT64, shape);
}

static bool compile_multinomial(pd_node *node)
{
    pd_value *logits = node->inputs[0];
    int64_t dtype = pd_attribute_int(node, "dtype", PD_INT32);

    if (!pd_require_rank(node, 0, 2, 2))
        return false;
    if (dtype != PD_INT32 && dtype != PD_INT64)
        return pd_refuse(node, "dtype is %lld, expected int32 (%d) or int64 (%d)", (long long)dtype, PD_INT32,
                         PD_INT64);

    pd_value *uniform = emit_uniform(node, &PD_SHAPE(logits->shape.dims[0], pd_attribute_int(node, "sample_size", 1)));
    pd_value *classes = PD_EMIT(node, "ChooseClass", PD_EMIT(node, "Softmax", logits), uniform);

    pd_carry_axis(node, 0, 0, 0, 0);
    return pd_set_output(node, 0, pd_cast(node, classes, (pd_dtype)dtype));
}

#define SEED "The request's seed replaces the attribute."

const pd_op pd_random_ops[] = {
    {"RandomUniform", 0, 0, 1, compile_draws, .flags = PD_OP_RANDOM, .variant = UNIFORM, .note = SEED},
    {"RandomNormal", 0, 0, 1, compile_draws, .flags = PD_OP_RANDOM, .variant = NORMAL, .note = SEED},
    {"RandomUniformLike", 1, 1, 1, compile_draws_like, .flags = PD_OP_RANDOM, .variant = UNIFORM, .note = SEED},
    {"RandomNormalLike", 1, 1, 1, compile_draws_like, .flags = PD_OP_RANDOM, .variant = NORMAL, .note = SEED},
    {"Bernoulli", 1, 1, 1, compile_bernoulli, .flags = PD_OP_RANDOM | PD_OP_FLOAT_ONLY, .note = SEED},
    {"Multinomial", 1, 1, 1, compile_multinomial, .flags = PD_OP_RANDOM | PD_OP_FLOAT_ONLY, .note = SEED},
    {"ChooseClass", 2, 2, 1, compile_choice, .flags = PD_OP_INTERNAL},
    {0},
};
