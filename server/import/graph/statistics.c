/* Operations that look along axes. */
#include "import/graph/ops.h"

pd_value *pd_reduce(const char *op, pd_value *x, pd_axes axes, bool keep_dims)
{
    pd_shape listed = {0}, shape = {0};

    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        const bool is_reduced = axes & PD_AXIS(axis);

        if (is_reduced)
            listed.dims[listed.rank++] = (int64_t)axis;
        if (!is_reduced || keep_dims)
            shape.dims[shape.rank++] = is_reduced ? 1 : x->shape.dims[axis];
    }
    if (listed.rank == 0)
        return x;
    if (pd_dtype_size(x->dtype) < sizeof(int32_t))
        x = pd_cast(x, PD_INT32);
    return pd_set_int(pd_emit(op, x->dtype, shape, PD_VALUES(x, pd_shape_value(x->builder, listed))), "keepdims",
                      keep_dims);
}

pd_value *pd_reduce_logical(const char *op, pd_value *x, pd_axes axes, bool keep_dims)
{
    return pd_cast(pd_reduce(op, pd_float(pd_cast(x, PD_BOOL)), axes, keep_dims), PD_BOOL);
}

pd_value *pd_variance(pd_value *x, pd_axes axes, bool keep_dims)
{
    pd_value *deviation = pd_sub(x, pd_reduce("ReduceMean", x, axes, true));

    return pd_reduce("ReduceMean", pd_mul(deviation, deviation), axes, keep_dims);
}

pd_value *pd_softmax(pd_value *x, pd_axes axes)
{
    if (__builtin_popcount(axes) == 1)
        return pd_set_int(pd_unary("Softmax", x), "axis", __builtin_ctz(axes));

    pd_value *powers = pd_unary("Exp", pd_sub(x, pd_reduce("ReduceMax", x, axes, true)));
    return pd_div(powers, pd_reduce("ReduceSum", powers, axes, true));
}

pd_value *pd_cumsum(pd_value *x, int64_t axis)
{
    if (pd_dtype_size(x->dtype) < sizeof(int32_t))
        x = pd_cast(x, PD_INT32);
    return pd_emit("CumSum", x->dtype, x->shape,
                   PD_VALUES(x, pd_scalar(x->builder, PD_INT64, (double)pd_axis(x, axis))));
}

pd_value *pd_l2_normalize(pd_value *x, pd_axes axes, double floor)
{
    pd_value *squares = pd_reduce("ReduceSum", pd_mul(x, x), axes, true);

    return pd_div(x, pd_unary("Sqrt", pd_clip(squares, pd_literal(x, floor), NULL)));
}

pd_value *pd_top_k(pd_value *x, int64_t k, pd_value **indices)
{
    pd_shape shape = x->shape;

    shape.dims[pd_axis(x, -1)] = k;
    pd_value *largest = pd_emit("TopK", x->dtype, shape, PD_VALUES(x, pd_shape_value(x->builder, PD_DIMS(k))));
    *indices = pd_emit_next_output(largest, PD_INT64, shape);
    return largest;
}
