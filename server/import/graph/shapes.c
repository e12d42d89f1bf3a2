/* Arithmetic on shapes, and the operations that change nothing else. */
#include <inttypes.h>

#include "import/graph/ops.h"

size_t pd_axis_among(pd_job *job, int64_t axis, size_t rank)
{
    if (axis < -(int64_t)rank || axis >= (int64_t)rank)
        pd_refuse(job, "axis %" PRId64 " is out of range for a tensor of %zu dimensions", axis, rank);
    return (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
}

size_t pd_axis(const pd_value *x, int64_t axis)
{
    return pd_axis_among(pd_job_of(x), axis, x->shape.rank);
}

int64_t pd_dim(const pd_value *x, int64_t axis)
{
    return x->shape.dims[pd_axis(x, axis)];
}

int64_t pd_product(pd_job *job, pd_shape shape, size_t from, size_t to)
{
    int64_t product = 1;

    for (size_t axis = from; axis < to; axis++) {
        const int64_t dim = shape.dims[axis];

        if (dim != 1 && product != 1 && (dim < 0 || product < 0))
            return PD_FREE;
        if (__builtin_mul_overflow(product, dim, &product))
            pd_refuse(job, "a tensor of shape %s is too large", pd_describe_shape(job, shape));
    }
    return product;
}

pd_shape pd_subshape(pd_shape shape, size_t from, size_t to)
{
    pd_shape part = {0};

    for (size_t axis = from; axis < to; axis++)
        part.dims[part.rank++] = shape.dims[axis];
    return part;
}

pd_shape pd_join_shapes(pd_job *job, pd_shape first, pd_shape second)
{
    for (size_t axis = 0; axis < second.rank; axis++)
        pd_push_dim(job, &first, second.dims[axis]);
    return first;
}

pd_shape pd_broadcast_shapes(pd_job *job, pd_shape a, pd_shape b)
{
    pd_shape result = a.rank >= b.rank ? a : b;

    for (size_t back = 1; back <= PD_MIN(a.rank, b.rank); back++) {
        const int64_t x = a.dims[a.rank - back], y = b.dims[b.rank - back];

        if (x != y && x != 1 && y != 1 && x >= 0 && y >= 0)
            pd_refuse(job, "shapes %s and %s do not broadcast", pd_describe_shape(job, a), pd_describe_shape(job, b));
        result.dims[result.rank - back] = x == 1 || x == y ? y : y == 1 ? x : PD_MAX(PD_MAX(x, y), PD_FREE);
    }
    return result;
}

void pd_expect_dim(pd_job *job, int64_t found, int64_t expected)
{
    if (found >= 0 && expected >= 0 && found != expected)
        pd_refuse(job, "a dimension is %" PRId64 " where %" PRId64 " is needed; the weights or inputs do not fit it",
                  found, expected);
}

/* Strikes out the symbols that both shapes have. If numbers remain, they give the free dimension. */
static pd_shape infer_free_dim(pd_job *job, pd_shape from, pd_shape to)
{
    pd_shape rest = to;
    size_t free_axis = to.rank;

    for (size_t axis = 0; axis < to.rank; axis++) {
        if (to.dims[axis] == PD_FREE && free_axis == to.rank)
            rest.dims[free_axis = axis] = 1;
        for (size_t other = 0; other < from.rank && rest.dims[axis] < 0; other++)
            if (from.dims[other] == rest.dims[axis])
                from.dims[other] = rest.dims[axis] = 1;
    }
    const int64_t have = pd_product(job, from, 0, from.rank), want = pd_product(job, rest, 0, rest.rank);
    if (free_axis == to.rank)
        pd_expect_dim(job, have, want);
    else if (have >= 0 && want > 0 && have % want == 0)
        to.dims[free_axis] = have / want;
    else if (have >= 0 && want >= 0)
        pd_refuse(job, "%" PRId64 " elements cannot be split into groups of %" PRId64, have, want);
    else if (want == 1)
        to.dims[free_axis] = have;
    return to;
}

static size_t count_unknown(pd_shape shape)
{
    size_t count = 0;

    for (size_t axis = 0; axis < shape.rank; axis++)
        count += shape.dims[axis] < 0;
    return count;
}

pd_value *pd_reshape(pd_value *x, pd_shape shape)
{
    shape = infer_free_dim(pd_job_of(x), x->shape, shape);
    if (pd_shape_equal(&shape, &x->shape))
        return x;
    if (x->data && count_unknown(shape) == 0)
        return pd_constant(x->builder, x->dtype, shape, x->data);

    /* Reshape reads 0 as "keep" and -1 as "the rest", which spares most arithmetic on shapes. */
    pd_shape target = shape;
    for (size_t axis = 0; axis < PD_MIN(shape.rank, x->shape.rank); axis++)
        if (shape.dims[axis] < 0 && shape.dims[axis] == x->shape.dims[axis])
            target.dims[axis] = 0;
    if (count_unknown(target) == 1)
        for (size_t axis = 0; axis < target.rank; axis++)
            target.dims[axis] = PD_MAX(target.dims[axis], PD_FREE);
    return pd_emit("Reshape", x->dtype, shape, PD_VALUES(x, pd_shape_value(x->builder, target)));
}

static pd_shape splice(const pd_value *x, size_t from, size_t to, pd_shape middle)
{
    const pd_shape front = pd_join_shapes(pd_job_of(x), pd_subshape(x->shape, 0, from), middle);

    return pd_join_shapes(pd_job_of(x), front, pd_subshape(x->shape, to, x->shape.rank));
}

pd_value *pd_unsqueeze(pd_value *x, int64_t axis)
{
    const size_t at = pd_axis_among(pd_job_of(x), axis, x->shape.rank + 1);
    const pd_shape shape = splice(x, at, at, PD_DIMS(1));

    return x->data ? pd_reshape(x, shape)
                   : pd_emit("Unsqueeze", x->dtype, shape, PD_VALUES(x, PD_INTEGERS(x->builder, at)));
}

pd_value *pd_squeeze(pd_value *x, int64_t axis)
{
    const size_t at = pd_axis(x, axis);
    const pd_shape shape = splice(x, at, at + 1, PD_SCALAR_SHAPE);

    pd_expect_dim(pd_job_of(x), x->shape.dims[at], 1);
    return x->data ? pd_reshape(x, shape)
                   : pd_emit("Squeeze", x->dtype, shape, PD_VALUES(x, PD_INTEGERS(x->builder, at)));
}

pd_value *pd_merge_axes(pd_value *x, size_t from, size_t to)
{
    if (from > to || to > x->shape.rank)
        pd_refuse(pd_job_of(x), "a tensor of shape %s has too few dimensions",
                  pd_describe_shape(pd_job_of(x), x->shape));
    return pd_reshape(x, splice(x, from, to, PD_DIMS(pd_product(pd_job_of(x), x->shape, from, to))));
}

pd_value *pd_align(pd_value *weights, pd_axes axes, size_t rank)
{
    pd_shape shape = {0};
    size_t next = 0;

    if (!weights || weights->shape.rank == 0)
        return weights;
    for (size_t axis = 0; axis < rank; axis++)
        if (axes & PD_AXIS(axis))
            shape.dims[shape.rank++] = pd_dim(weights, next++);
        else if (shape.rank > 0)
            shape.dims[shape.rank++] = 1;
    return pd_reshape(weights, shape);
}
