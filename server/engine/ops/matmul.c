/* MatMul and Gemm, lowered to Dense where one side is a constant matrix and to Product elsewhere. */
#include "engine/op.h"

/* Puts axes of size 1 in front. */
static pd_shape with_rank(const pd_shape *shape, size_t rank)
{
    pd_shape result = {rank};

    for (size_t axis = 0; axis < rank; axis++)
        result.dims[axis] = axis < rank - shape->rank ? 1 : shape->dims[axis - (rank - shape->rank)];
    return result;
}

static pd_value *reshaped(pd_node *node, pd_value *x, pd_shape shape)
{
    return pd_reshape(node, x, &shape);
}

/* What a Product reads for x: if x is a transpose, then its source. */
static pd_value *operand(pd_node *node, pd_value *x, size_t rank, bool needs_last_axis, int64_t perm[PD_MAX_RANK])
{
    pd_value *source = x->shape.rank == rank ? pd_untransposed(x, perm) : NULL;

    if (source && (!needs_last_axis || perm[rank - 1] == (int64_t)rank - 1))
        return source;
    for (size_t axis = 0; axis < rank; axis++)
        perm[axis] = (int64_t)axis;
    return reshaped(node, x, with_rank(&x->shape, rank));
}

static pd_value *emit_product(pd_node *node, pd_value *a, pd_value *b)
{
    const size_t rank = PD_MAX(a->shape.rank, b->shape.rank);
    int64_t a_perm[PD_MAX_RANK], b_perm[PD_MAX_RANK];

    a = operand(node, a, rank, true, a_perm);
    b = operand(node, b, rank, false, b_perm);
    return PD_EMIT_WITH(node, "Product", PD_ATTRIBUTES(PD_INTS("permA", a_perm, rank), PD_INTS("permB", b_perm, rank)),
                        a, b);
}

static pd_value *emit_dense(pd_node *node, pd_value *x, pd_value *weights, bool is_transposed)
{
    const int64_t *dims = weights->shape.dims + weights->shape.rank - 2;

    return PD_EMIT_WITH(node, "Dense", PD_ATTRIBUTES(PD_INT("transB", is_transposed)), x,
                        reshaped(node, weights, PD_SHAPE(dims[0], dims[1])));
}

/* Rare, so the sum of a broadcast product will do: [..., M, K, 1] * [..., 1, K, N]. */
static pd_value *emit_integer_product(pd_node *node, pd_value *a, pd_value *b)
{
    pd_value *terms = PD_EMIT(node, "Mul", PD_EMIT(node, "Unsqueeze", a, pd_constant_ints(node, &(int64_t){-1}, 1)),
                              PD_EMIT(node, "Unsqueeze", b, pd_constant_ints(node, &(int64_t){-3}, 1)));

    return PD_EMIT_WITH(node, "ReduceSum", PD_ATTRIBUTES(PD_INT("keepdims", 0)), terms,
                        pd_constant_ints(node, &(int64_t){-2}, 1));
}

static bool is_constant_matrix(const pd_value *x)
{
    return x->data && pd_shape_span(&x->shape, 0, x->shape.rank - 2) == 1;
}

/* Both have two axes or more. The result has the right elements, but may lack axes of size 1. */
static pd_value *multiply(pd_node *node, pd_value *a, pd_value *b)
{
    if (!a || !b)
        return NULL;
    if (a->dtype != PD_FLOAT32)
        return emit_integer_product(node, a, b);
    if (is_constant_matrix(b))
        return emit_dense(node, a, b, false);
    if (is_constant_matrix(a) && b->shape.dims[b->shape.rank - 1] == 1) {
        pd_shape vectors = b->shape;

        vectors.rank--;
        return emit_dense(node, pd_reshape(node, b, &vectors), a, true);
    }
    return emit_product(node, a, b);
}

static bool check_operands(pd_node *node, int64_t a_depth, int64_t b_depth)
{
    const pd_value *a = node->inputs[0], *b = node->inputs[1];

    if (a->dtype == PD_BOOL)
        return pd_refuse(node, "cannot multiply matrices of booleans");
    if (a_depth != b_depth)
        return pd_refuse(node, "cannot multiply %s by %s: the inner sizes are %lld and %lld",
                         pd_shape_format(&a->shape).text, pd_shape_format(&b->shape).text, (long long)a_depth,
                         (long long)b_depth);
    return pd_require_type(node, 1, a->dtype);
}

/* The leading axes, which count matrices. */
static pd_shape stack_of(const pd_value *x)
{
    pd_shape stack = x->shape;

    stack.rank -= PD_MIN(stack.rank, 2);
    return stack;
}

/* Gives the output's shape, and carries the axes that reach it. */
static bool shape_matmul(pd_node *node, pd_shape *shape)
{
    const pd_shape stacks[] = {stack_of(node->inputs[0]), stack_of(node->inputs[1])};

    *shape = stacks[0];
    if (!pd_broadcast(node, shape, &stacks[1]))
        return false;
    for (size_t input = 0; input < 2; input++)
        for (size_t axis = 0; axis < stacks[input].rank; axis++)
            pd_carry_axis(node, input, axis, 0, shape->rank - stacks[input].rank + axis);
    for (size_t input = 0; input < 2; input++) {
        const pd_shape *own = &node->inputs[input]->shape;

        if (own->rank >= 2) {
            pd_carry_axis(node, input, own->rank - 2 + input, 0, shape->rank);
            shape->dims[shape->rank++] = own->dims[own->rank - 2 + input];
        }
    }
    return true;
}

static bool compile_matmul(pd_node *node)
{
    pd_value *a = node->inputs[0], *b = node->inputs[1];
    pd_shape shape;

    if (!pd_require_rank(node, 0, 1, PD_MAX_RANK) || !pd_require_rank(node, 1, 1, PD_MAX_RANK) ||
        !check_operands(node, a->shape.dims[a->shape.rank - 1], b->shape.dims[stack_of(b).rank]) ||
        !shape_matmul(node, &shape))
        return false;
    if (a->shape.rank == 1)
        a = reshaped(node, a, PD_SHAPE(1, a->shape.dims[0]));
    if (b->shape.rank == 1)
        b = reshaped(node, b, PD_SHAPE(b->shape.dims[0], 1));
    return pd_set_output(node, 0, reshaped(node, multiply(node, a, b), shape));
}

static pd_value *scaled(pd_node *node, pd_value *x, float factor)
{
    if (!x || factor == 1)
        return x;
    return pd_cast(node, PD_EMIT(node, "Mul", pd_cast(node, x, PD_FLOAT32), pd_constant_float(node, factor)), x->dtype);
}

static bool check_addend(pd_node *node, const pd_shape *shape)
{
    const pd_value *c = node->inputs[2];
    pd_shape joint = *shape;

    if (!pd_require_type(node, 2, node->inputs[0]->dtype) || !pd_broadcast(node, &joint, &c->shape))
        return false;
    if (!pd_shape_equal(&joint, shape))
        return pd_refuse(node, "C has shape %s, which does not broadcast to the product's %s",
                         pd_shape_format(&c->shape).text, pd_shape_format(shape).text);
    pd_carry_broadcast(node, 2, 0, shape->rank, 0);
    return true;
}

static pd_value *swap_last_axes(pd_node *node, pd_value *x)
{
    const int64_t rank = (int64_t)x->shape.rank;
    int64_t perm[PD_MAX_RANK];

    for (int64_t axis = 0; axis < rank; axis++)
        perm[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return pd_transpose(node, x, perm);
}

/* Gives the output's shape, and carries the axes that reach it. */
static bool shape_gemm(pd_node *node, bool a_swapped, bool b_swapped, pd_shape *shape)
{
    const pd_shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
    const size_t last = a->rank - 1, summed = last - a_swapped;

    shape->rank = a->rank;
    for (size_t axis = 0; axis < last; axis++) {
        shape->dims[axis] = a->dims[axis + (axis >= summed)];
        pd_carry_axis(node, 0, axis + (axis >= summed), 0, axis);
    }
    shape->dims[last] = b->dims[!b_swapped];
    pd_carry_axis(node, 1, !b_swapped, 0, last);
    return check_operands(node, a->dims[summed], b->dims[b_swapped]) && (!node->inputs[2] || check_addend(node, shape));
}

static bool compile_gemm(pd_node *node)
{
    pd_value *a = node->inputs[0], *b = node->inputs[1], *c = node->inputs[2], *y = NULL;
    const bool a_swapped = pd_attribute_int(node, "transA", 0) && a->shape.rank > 1;
    const bool b_swapped = pd_attribute_int(node, "transB", 0);
    const float beta = pd_attribute_float(node, "beta", 1);
    pd_shape shape;

    if (!pd_require_rank(node, 0, 1, PD_MAX_RANK) || !pd_require_rank(node, 1, 2, 2) ||
        !shape_gemm(node, a_swapped, b_swapped, &shape))
        return false;
    a = a_swapped ? swap_last_axes(node, a) : reshaped(node, a, with_rank(&a->shape, PD_MAX(a->shape.rank, 2)));
    if (b_swapped && b->data && b->dtype == PD_FLOAT32)
        y = emit_dense(node, a, b, true);
    else
        y = multiply(node, a, b_swapped ? swap_last_axes(node, b) : b);
    y = scaled(node, reshaped(node, y, shape), pd_attribute_float(node, "alpha", 1));
    return pd_set_output(node, 0, c && beta != 0 ? PD_EMIT(node, "Add", y, scaled(node, c, beta)) : y);
}

const pd_op pd_matmul_ops[] = {
    {"MatMul", 2, 2, 1, compile_matmul},
    {"Gemm", 2, 3, 1, compile_gemm},
    {0},
};
