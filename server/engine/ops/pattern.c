/* The operators that make or keep a pattern of elements: one-hot vectors and triangles. */
#include "engine/ops/indexing.h"
#include "engine/ops/lowering.h"

typedef struct {
    pd_around shape; /* of the output, around its new axis */
    int64_t wrap;    /* added to a negative index */
    size_t element_size;
} one_hot_params;

static inline void write_one_hot(const one_hot_params *p, uint8_t *restrict y, const int64_t *indices,
                                 const uint8_t *values, size_t size)
{
    const pd_around shape = p->shape;

    for (size_t i = 0; i < shape.outer * shape.length * shape.inner; i++)
        memcpy(y + i * size, values, size);
    for (size_t outer = 0; outer < shape.outer; outer++, y += shape.length * shape.inner * size)
        for (size_t i = 0; i < shape.inner; i++, indices++) {
            size_t index = (size_t)(*indices + (*indices < 0 ? p->wrap : 0));

            if (index < shape.length)
                memcpy(y + (index * shape.inner + i) * size, values + size, size);
        }
}

static bool run_one_hot(const pd_step *step, pd_frame *frame)
{
    const one_hot_params *p = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        PD_FOR_SLICE_SIZE(p->element_size, write_one_hot, p, pd_out(step, frame, 0, sample),
                          pd_in(step, frame, 0, sample), pd_in(step, frame, 1, sample));
        pd_worked(frame, p->shape.outer * p->shape.inner * (p->shape.length / 4 + 2));
    }
    return true;
}

/* Takes int64 indices, and the values for off and on. */
static bool compile_mark(pd_node *node)
{
    const pd_shape *indices = &node->inputs[0]->shape;
    size_t axis = (size_t)pd_attribute_int(node, "axis", 0);
    int64_t depth = pd_attribute_int(node, "depth", 0);
    pd_dtype dtype = node->inputs[1]->dtype;
    pd_shape shape = {0};
    one_hot_params *p = pd_params(node, sizeof *p);

    if (!p || !pd_append_dims(node, &shape, indices->dims, axis) || !pd_append_dims(node, &shape, &depth, 1) ||
        !pd_append_dims(node, &shape, indices->dims + axis, indices->rank - axis))
        return false;
    *p = (one_hot_params){pd_around_axis(&shape, axis), pd_attribute_int(node, "wraps", 1) ? depth : 0,
                          pd_dtype_size(dtype)};
    node->run = run_one_hot;
    return pd_output(node, 0, dtype, &shape);
}

static bool compile_one_hot(pd_node *node)
{
    pd_value *indices = node->inputs[0], *values = node->inputs[2];
    int64_t depth;
    size_t axis;

    if (!pd_axis(node, pd_attribute_int(node, "axis", -1), indices->shape.rank + 1, &axis) ||
        !pd_require_constant(node, 1) || !pd_require_shape(node, 2, &PD_SHAPE(2)))
        return false;

    const pd_value *whole = pd_cast(node, node->inputs[1], PD_INT64);

    if (!whole || whole->count != 1 || (depth = *(const int64_t *)whole->data) < 1)
        return pd_refuse(node, "its depth is not one number above 0");
    for (size_t other = 0; other < indices->shape.rank; other++)
        pd_carry_axis(node, 0, other, 0, other + (other >= axis));
    return pd_set_output(node, 0,
                         PD_EMIT_WITH(node, "MarkOneHot",
                                      PD_ATTRIBUTES(PD_INT("axis", (int64_t)axis), PD_INT("depth", depth),
                                                    PD_INT("wraps", node->opset >= 11)),
                                      pd_cast(node, indices, PD_INT64), values));
}

/* Compares each column of a matrix with where diagonal k crosses its row. k is clipped so that nothing overflows. */
static pd_value *compare_with_diagonal(pd_node *node, const char *comparison, const pd_shape *shape, pd_value *k)
{
    int64_t rows = shape->dims[shape->rank - 2], columns = shape->dims[shape->rank - 1];

    k = PD_EMIT(node, "Clip", k, pd_constant_of(node, PD_INT64, -rows), pd_constant_of(node, PD_INT64, columns));
    return PD_EMIT(node, comparison, pd_count_up(node, columns, 0),
                   PD_EMIT(node, "Add", pd_count_up(node, rows, 1), k));
}

static bool compile_triangle(pd_node *node)
{
    pd_value *x = node->inputs[0], *k = node->inputs[1] ? node->inputs[1] : pd_constant_of(node, PD_INT64, 0);
    const char *comparison = pd_attribute_int(node, "upper", 1) ? "GreaterOrEqual" : "LessOrEqual";

    if (!k || !pd_require_rank(node, 0, 2, PD_MAX_RANK) || !pd_require_type(node, 1, PD_INT64))
        return false;
    if (k->count != 1)
        return pd_refuse(node, "k has %zu elements, expected 1", k->count);

    pd_value *keeps = compare_with_diagonal(node, comparison, &x->shape, pd_reshape(node, k, &(pd_shape){0}));

    pd_carry_axes(node, 0, 0, 3U << (x->shape.rank - 2));
    return pd_set_output(node, 0, PD_EMIT(node, "Where", keeps, x, pd_constant_of(node, x->dtype, 0)));
}

const pd_op pd_pattern_ops[] = {
    {"OneHot", 3, 3, 1, compile_one_hot, .note = "An index out of range sets no element, as ONNX specifies."},
    {"Trilu", 1, 2, 1, compile_triangle},
    {"MarkOneHot", 2, 2, 1, compile_mark, .flags = PD_OP_INTERNAL},
    {0},
};
