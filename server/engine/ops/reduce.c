/* The Reduce operators and global pooling.
 *
 * Each run of neighbouring axes is reduced by one "ReduceMiddle" step, which
 * sees its input as [outer, length, inner]. Integers are reduced as int64. */
#include <math.h>

#include "engine/ops/lowering.h"
#include "kernels/reduce.h"

/* The most elements of one sum that are reduced at once. Longer ones go in pieces, for accuracy and to pause. */
enum { PIECE_ELEMENTS = 65536, PIECE_COLUMN = 1024 };

typedef struct {
    const pd_kernels *kernels;
    pd_reduction kind;
    pd_around shape;
    float scale;
    size_t slice; /* of outer */
    size_t piece; /* of length */
} middle_params;

static void reduce_floats(const middle_params *p, float *y, const float *x, size_t outer, size_t length)
{
    size_t inner = p->shape.inner;

    if (inner == 1)
        p->kernels->reduce->rows[p->kind](y, x, outer, length, p->scale);
    else
        p->kernels->reduce->boxes[p->kind](
            y, x, &(pd_boxes){outer, length * inner, {1, 1, length}, {0, 0, inner}, inner, p->scale});
}

static bool run_floats(const pd_step *step, pd_frame *frame)
{
    const middle_params *p = step->params;
    const float *x = pd_in(step, frame, 0, 0);
    float *y = pd_out(step, frame, 0, 0);
    size_t block = p->shape.length * p->shape.inner;

    for (size_t at = 0, outer = p->shape.outer * frame->samples; at < outer; at += p->slice) {
        size_t count = PD_MIN(p->slice, outer - at);

        reduce_floats(p, y + at * p->shape.inner, x + at * block, count, p->shape.length);
        pd_worked(frame, count * (block / 8 + 2));
    }
    return true;
}

static bool run_floats_in_pieces(const pd_step *step, pd_frame *frame)
{
    static const pd_binary merges[PD_REDUCE_COUNT] = {PD_BINARY_ADD,      PD_BINARY_ADD, PD_BINARY_ADD,
                                                      PD_BINARY_MULTIPLY, PD_BINARY_MAX, PD_BINARY_MIN};
    const middle_params *p = step->params;
    const float *x = pd_in(step, frame, 0, 0);
    float *y = pd_out(step, frame, 0, 0);
    size_t inner = p->shape.inner;

    for (size_t outer = p->shape.outer * frame->samples; outer > 0; outer--, y += inner)
        for (size_t at = 0; at < p->shape.length; at += p->piece) {
            size_t count = PD_MIN(p->piece, p->shape.length - at);

            reduce_floats(p, at ? frame->scratch : y, x, 1, count);
            if (at)
                p->kernels->binary[merges[p->kind]](y, y, 1, frame->scratch, 1, inner);
            x += count * inner;
            pd_worked(frame, count * inner / 8);
        }
    return true;
}

static int64_t accumulate_int(pd_reduction kind, int64_t partial, int64_t x)
{
    uint64_t a = (uint64_t)partial, b = (uint64_t)x; /* these wrap */

    switch (kind) {
    case PD_REDUCE_MAX:
        return PD_MAX(partial, x);
    case PD_REDUCE_MIN:
        return PD_MIN(partial, x);
    case PD_REDUCE_PRODUCT:
        return (int64_t)(a * b);
    case PD_REDUCE_SUM_SQUARES:
        return (int64_t)(a + b * b);
    case PD_REDUCE_SUM_ABS:
        return (int64_t)(x < 0 ? a - b : a + b);
    default:
        return (int64_t)(a + b);
    }
}

static bool run_ints(const pd_step *step, pd_frame *frame)
{
    static const int64_t neutrals[PD_REDUCE_COUNT] = {0, 0, 0, 1, INT64_MIN, INT64_MAX};
    const middle_params *p = step->params;
    const pd_around shape = p->shape;
    const pd_reduction kind = p->kind;
    const int64_t *x = pd_in(step, frame, 0, 0);
    int64_t *y = pd_out(step, frame, 0, 0);

    for (size_t outer = shape.outer * frame->samples; outer > 0; outer--, x += shape.length * shape.inner)
        for (size_t i = 0; i < shape.inner; i++) {
            int64_t partial = neutrals[kind];

            for (size_t k = 0; k < shape.length; k++)
                partial = accumulate_int(kind, partial, x[k * shape.inner + i]);
            *y++ = partial;
            pd_worked(frame, shape.length);
        }
    return true;
}

/* Reduces axes [from, to) of a tensor that is not empty. */
static bool compile_middle(pd_node *node)
{
    const pd_value *x = node->inputs[0];
    size_t from = (size_t)pd_attribute_int(node, "from", 0), to = (size_t)pd_attribute_int(node, "to", 0);
    pd_shape shape = x->shape;
    middle_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    p->kernels = node->kernels;
    p->kind = (pd_reduction)pd_attribute_int(node, "kind", 0);
    p->scale = pd_attribute_float(node, "scale", 1);
    p->shape = (pd_around){pd_shape_span(&shape, 0, from), pd_shape_span(&shape, from, to),
                           pd_shape_span(&shape, to, shape.rank)};
    p->slice = pd_rows_per_slice(p->shape.length * p->shape.inner / 4);
    p->piece = p->shape.inner == 1 ? PIECE_ELEMENTS : PD_MIN(PIECE_COLUMN, PIECE_ELEMENTS / p->shape.inner + 8);
    node->run = x->dtype != PD_FLOAT32 ? run_ints : p->shape.length > p->piece ? run_floats_in_pieces : run_floats;
    node->scratch_size = node->run == run_floats_in_pieces ? p->shape.inner * sizeof(float) : 0;
    node->flops = x->count;
    for (size_t axis = from; axis < to; axis++)
        shape.dims[axis] = 1;
    return pd_output(node, 0, x->dtype, &shape);
}

/* The operators that are more than a pd_reduction. */
enum { MEAN = PD_REDUCE_COUNT, L2, LOG_SUM, LOG_SUM_EXP };

static pd_shape kept_shape(const pd_shape *shape, unsigned axes)
{
    pd_shape kept = *shape;

    for (size_t axis = 0; axis < shape->rank; axis++)
        if (axes >> axis & 1)
            kept.dims[axis] = 1;
    return kept;
}

static size_t reduced_count(const pd_shape *shape, unsigned axes)
{
    pd_shape reduced = kept_shape(shape, ~axes);

    return pd_shape_count(&reduced);
}

/* Outer axes go first, since they leave the longest vectors. */
static pd_value *reduce_in_stages(pd_node *node, pd_reduction kind, pd_value *x, unsigned axes, float scale)
{
    size_t rank = x ? x->shape.rank : 0;

    for (size_t from = 0, to; x && from < rank; from = to + 1) {
        for (to = from; to < rank && (axes >> to & 1 || x->shape.dims[to] == 1);)
            to++;
        if (pd_shape_span(&x->shape, from, to) == 1)
            continue;
        x = PD_EMIT_WITH(node, "ReduceMiddle",
                         PD_ATTRIBUTES(PD_INT("kind", kind), PD_INT("from", (int64_t)from), PD_INT("to", (int64_t)to),
                                       PD_FLOAT("scale", scale)),
                         x);
        scale = 1;
        if (kind == PD_REDUCE_SUM_ABS || kind == PD_REDUCE_SUM_SQUARES)
            kind = PD_REDUCE_SUM;
    }
    if (kind == PD_REDUCE_SUM_ABS)
        return PD_EMIT(node, "Abs", x);
    return kind == PD_REDUCE_SUM_SQUARES ? PD_EMIT(node, "Mul", x, x) : x;
}

static pd_value *log_sum_exp(pd_node *node, pd_value *x, unsigned axes)
{
    pd_shape kept = kept_shape(&x->shape, axes);
    pd_shape matrix = PD_SHAPE((int64_t)pd_shape_count(&kept), (int64_t)reduced_count(&x->shape, axes));
    pd_value *rows = pd_reshape(node, pd_move_axes_last(node, pd_cast(node, x, PD_FLOAT32), axes), &matrix);

    return pd_reshape(node, PD_EMIT(node, "LogSumExpRows", rows), &kept);
}

static pd_value *mean(pd_node *node, pd_value *x, unsigned axes)
{
    size_t count = reduced_count(&x->shape, axes);

    if (x->dtype == PD_FLOAT32)
        return reduce_in_stages(node, PD_REDUCE_SUM, x, axes, 1 / (float)count);

    pd_dtype wide = x->dtype == PD_UINT64 ? PD_UINT64 : PD_INT64;
    pd_value *sum = reduce_in_stages(node, PD_REDUCE_SUM, pd_to_wide(node, x), axes, 1);

    return PD_EMIT(node, "Div", pd_cast(node, sum, wide), pd_constant_of(node, wide, (int64_t)count));
}

/* In any type that the caller can cast to x's. */
static pd_value *reduce_elements(pd_node *node, int variant, pd_value *x, unsigned axes)
{
    switch (variant) {
    case MEAN:
        return mean(node, x, axes);
    case L2:
        return PD_EMIT(node, "Sqrt",
                       reduce_in_stages(node, PD_REDUCE_SUM_SQUARES, pd_cast(node, x, PD_FLOAT32), axes, 1));
    case LOG_SUM:
        return PD_EMIT(node, "Log", reduce_in_stages(node, PD_REDUCE_SUM, pd_cast(node, x, PD_FLOAT32), axes, 1));
    case LOG_SUM_EXP:
        return log_sum_exp(node, x, axes);
    case PD_REDUCE_MAX:
    case PD_REDUCE_MIN:
        return pd_from_ordered(node, reduce_in_stages(node, variant, pd_to_ordered(node, x), axes, 1), x->dtype);
    default:
        if (x->dtype == PD_UINT64 && variant == PD_REDUCE_SUM_ABS)
            variant = PD_REDUCE_SUM;
        return reduce_in_stages(node, variant, pd_to_wide(node, x), axes, 1);
    }
}

/* What no elements reduce to. A cast from infinity saturates, which gives an integer type's extremes. */
static pd_value *reduce_nothing(pd_node *node, int variant, const pd_value *x, unsigned axes)
{
    static const float results[] = {
        [PD_REDUCE_PRODUCT] = 1, [PD_REDUCE_MAX] = -INFINITY, [PD_REDUCE_MIN] = INFINITY, [MEAN] = NAN,
        [LOG_SUM] = -INFINITY,   [LOG_SUM_EXP] = -INFINITY,
    };
    pd_shape kept = kept_shape(&x->shape, axes);
    float result = x->dtype == PD_BOOL ? (float)(results[variant] > 0) : results[variant];

    return pd_expand(node, pd_constant_float(node, result), &kept);
}

/* Keeps the axes, and lets a transpose pass. */
static pd_value *reduce(pd_node *node, int variant, pd_value *x, unsigned axes)
{
    int64_t perm[PD_MAX_RANK];
    pd_value *source = pd_untransposed(x, perm);
    unsigned source_axes = 0;

    if (!x->count)
        return pd_cast(node, reduce_nothing(node, variant, x, axes), x->dtype);
    if (!source)
        return pd_cast(node, reduce_elements(node, variant, x, axes), x->dtype);
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        source_axes |= (axes >> axis & 1) << perm[axis];
    return pd_transpose(node, reduce(node, variant, source, source_axes), perm);
}

static bool compile_reduce(pd_node *node)
{
    pd_value *x = node->inputs[0];
    bool keeps_axes = pd_attribute_int(node, "keepdims", 1);
    pd_shape shape = {0};
    pd_ints list;
    unsigned axes;

    if (!pd_input_or_attribute_ints(node, 1, "axes", &list) || !pd_axes(node, list, x->shape.rank, &axes))
        return false;
    if (!list.count && !pd_attribute_int(node, "noop_with_empty_axes", 0))
        axes = pd_axis_range(0, x->shape.rank);
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        if (!(axes >> axis & 1)) {
            pd_carry_axis(node, 0, axis, 0, shape.rank);
            shape.dims[shape.rank++] = x->shape.dims[axis];
        } else if (keeps_axes) {
            shape.dims[shape.rank++] = 1;
        }
    return pd_set_output(node, 0, pd_reshape(node, reduce(node, node->op->variant, x, axes), &shape));
}

static bool compile_global_pool(pd_node *node)
{
    pd_value *x = node->inputs[0];
    unsigned axes = pd_axis_range(2, x->shape.rank);

    pd_carry_axes(node, 0, 0, axes);
    return pd_require_rank(node, 0, 2, PD_MAX_RANK) && pd_set_output(node, 0, reduce(node, node->op->variant, x, axes));
}

static bool compile_global_lp_pool(pd_node *node)
{
    pd_value *x = node->inputs[0];
    unsigned axes = pd_axis_range(2, x->shape.rank);
    int64_t p = pd_attribute_int(node, "p", 2);

    if (!pd_require_rank(node, 0, 2, PD_MAX_RANK))
        return false;
    if (p < 1)
        return pd_refuse(node, "p is %lld, expected at least 1", (long long)p);
    pd_carry_axes(node, 0, 0, axes);
    if (p <= 2)
        return pd_set_output(node, 0, reduce(node, p == 1 ? PD_REDUCE_SUM_ABS : L2, x, axes));

    pd_value *powers = PD_EMIT(node, "Pow", PD_EMIT(node, "Abs", x), pd_constant_float(node, (float)p));
    pd_value *sum = pd_reduce(node, "ReduceSum", powers, axes);

    return pd_set_output(node, 0, PD_EMIT(node, "Pow", sum, pd_constant_float(node, 1 / (float)p)));
}

const pd_op pd_reduce_ops[] = {
    {"ReduceSum", 1, 2, 1, compile_reduce, .variant = PD_REDUCE_SUM},
    {"ReduceMean", 1, 2, 1, compile_reduce, .variant = MEAN},
    {"ReduceProd", 1, 2, 1, compile_reduce, .variant = PD_REDUCE_PRODUCT},
    {"ReduceMax", 1, 2, 1, compile_reduce, .variant = PD_REDUCE_MAX},
    {"ReduceMin", 1, 2, 1, compile_reduce, .variant = PD_REDUCE_MIN},
    {"ReduceL1", 1, 2, 1, compile_reduce, .variant = PD_REDUCE_SUM_ABS},
    {"ReduceL2", 1, 2, 1, compile_reduce, .variant = L2},
    {"ReduceSumSquare", 1, 2, 1, compile_reduce, .variant = PD_REDUCE_SUM_SQUARES},
    {"ReduceLogSum", 1, 2, 1, compile_reduce, .variant = LOG_SUM},
    {"ReduceLogSumExp", 1, 2, 1, compile_reduce, .variant = LOG_SUM_EXP},
    {"GlobalAveragePool", 1, 1, 1, compile_global_pool, .flags = PD_OP_FLOAT_ONLY, .variant = MEAN},
    {"GlobalMaxPool", 1, 1, 1, compile_global_pool, .flags = PD_OP_FLOAT_ONLY, .variant = PD_REDUCE_MAX},
    {"GlobalLpPool", 1, 1, 1, compile_global_lp_pool, .flags = PD_OP_FLOAT_ONLY},
    {"ReduceMiddle", 1, 1, 1, compile_middle, .flags = PD_OP_INTERNAL},
    {0},
};
