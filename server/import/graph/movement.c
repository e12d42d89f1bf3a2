/* Operations that move elements about without computing on them. */
#include <inttypes.h>

#include "import/graph/ops.h"

/* The distance in elements between neighbours along each axis. */
static pd_shape strides_of(pd_shape shape)
{
    pd_shape strides = shape;
    uint64_t stride = 1; /* unsigned, as it means nothing and may wrap if a dimension is 0 or a symbol */

    for (size_t axis = shape.rank; axis-- > 0; stride *= (uint64_t)shape.dims[axis])
        strides.dims[axis] = (int64_t)stride;
    return strides;
}

static char *copy_strided(char *to, const char *from, size_t size, const pd_shape *shape, const int64_t *strides,
                          size_t axis)
{
    if (axis == shape->rank)
        return size == sizeof(float) ? mempcpy(to, from, sizeof(float)) : mempcpy(to, from, size);
    for (int64_t i = 0; i < shape->dims[axis]; i++)
        to = copy_strided(to, from + i * strides[axis] * (int64_t)size, size, shape, strides, axis + 1);
    return to;
}

static pd_value *view_constant(const pd_value *x, pd_shape shape, pd_shape strides, int64_t first)
{
    const size_t size = pd_dtype_size(x->dtype), count = (size_t)pd_product(pd_job_of(x), shape, 0, shape.rank);
    char *data = pd_alloc(pd_job_of(x), count, size);

    if (count > 0)
        copy_strided(data, (const char *)x->data + first * (int64_t)size, size, &shape, strides.dims, 0);
    return pd_constant(x->builder, x->dtype, shape, data);
}

static pd_shape permuted(pd_shape items, pd_shape order)
{
    for (size_t axis = 0; axis < order.rank; axis++)
        order.dims[axis] = items.dims[order.dims[axis]];
    return order;
}

static pd_shape natural_order(size_t rank)
{
    pd_shape order = {rank};

    for (size_t axis = 0; axis < rank; axis++)
        order.dims[axis] = (int64_t)axis;
    return order;
}

static pd_shape checked_order(const pd_value *x, pd_shape order)
{
    pd_axes seen = 0;

    for (size_t axis = 0; axis < order.rank; axis++) {
        order.dims[axis] = (int64_t)pd_axis(x, order.dims[axis]);
        seen |= PD_AXIS(order.dims[axis]);
    }
    if (order.rank != x->shape.rank || seen != PD_AXES(0, order.rank))
        pd_refuse(pd_job_of(x), "%s is not an order of %zu axes", pd_shape_format(&order).text, x->shape.rank);
    return order;
}

pd_value *pd_transpose(pd_value *x, pd_shape order)
{
    const pd_operation *source = x->slot->producer;
    const pd_shape natural = natural_order(x->shape.rank);

    order = checked_order(x, order);
    if (pd_shape_equal(&order, &natural))
        return x;
    if (x->data)
        return view_constant(x, permuted(x->shape, order), permuted(strides_of(x->shape), order), 0);
    if (source && pd_same(source->node->op_type, "Transpose")) {
        pd_shape earlier = natural;

        memcpy(earlier.dims, source->node->attribute[0]->ints, earlier.rank * sizeof *earlier.dims);
        return pd_transpose(source->inputs.at[0], permuted(earlier, order));
    }
    return pd_set_ints(pd_emit("Transpose", x->dtype, permuted(x->shape, order), PD_VALUES(x)), "perm", order.rank,
                       order.dims);
}

pd_value *pd_move_axis(pd_value *x, int64_t from, int64_t to)
{
    const size_t source = pd_axis(x, from), destination = pd_axis(x, to);
    pd_shape order = {x->shape.rank};

    for (size_t axis = 0, next = 0; axis < order.rank; axis++) {
        next += next == source;
        order.dims[axis] = (int64_t)(axis == destination ? source : next++);
    }
    return pd_transpose(x, order);
}

/* As Python reads the bound of a slice. */
static int64_t clamp_bound(int64_t bound, int64_t size, int64_t step)
{
    const int64_t first = step < 0 ? -1 : 0;

    return PD_MIN(PD_MAX(bound < 0 ? bound + size : bound, first), size + first);
}

pd_value *pd_slice(pd_value *x, int64_t axis, int64_t start, int64_t end, int64_t step)
{
    const size_t at = pd_axis(x, axis);
    const int64_t size = x->shape.dims[at];
    pd_builder *builder = x->builder;
    pd_shape shape = x->shape;

    if (step == 0)
        pd_refuse(builder->job, "a slice has a step of 0");
    if (size >= 0) {
        start = clamp_bound(start, size, step);
        const int64_t span = clamp_bound(end, size, step) - start;
        shape.dims[at] = PD_MAX((span + step + (step < 0 ? 1 : -1)) / step, 0);
        if (shape.dims[at] == 0)
            start = end = 0;
    } else if (end != (step == 1 ? PD_END : -PD_END) || start != (step == 1 ? 0 : PD_END) ||
               (step != 1 && step != -1)) {
        shape.dims[at] = PD_FREE;
    }
    if (step == 1 && shape.dims[at] == size)
        return x;
    if (x->data) {
        pd_shape strides = strides_of(x->shape);
        const int64_t first = start * strides.dims[at];

        strides.dims[at] *= step;
        return view_constant(x, shape, strides, first);
    }
    return pd_emit("Slice", x->dtype, shape,
                   PD_VALUES(x, PD_INTEGERS(builder, start), PD_INTEGERS(builder, end), PD_INTEGERS(builder, at),
                             PD_INTEGERS(builder, step)));
}

pd_value *pd_flip(pd_value *x, int64_t axis)
{
    return pd_slice(x, axis, PD_END, -PD_END, -1);
}

pd_value *pd_part(pd_value *x, int64_t axis, size_t index, size_t count)
{
    const int64_t size = pd_dim(x, axis);

    if (size < 0 || count == 0 || size % (int64_t)count != 0)
        pd_refuse(pd_job_of(x), "axis %" PRId64 " of %s cannot be split into %zu equal parts", axis,
                  pd_describe_shape(pd_job_of(x), x->shape), count);
    return pd_slice(x, axis, size / (int64_t)count * (int64_t)index, size / (int64_t)count * (int64_t)(index + 1), 1);
}

pd_value *pd_index(pd_value *x, int64_t axis, int64_t index)
{
    if (pd_dim(x, axis) >= 0)
        index = (int64_t)pd_axis_among(pd_job_of(x), index, (size_t)pd_dim(x, axis));
    return pd_squeeze(pd_slice(x, axis, index, index == -1 ? PD_END : index + 1, 1), axis);
}

pd_value *pd_gather(pd_value *x, int64_t axis, pd_value *indices)
{
    const size_t at = pd_axis(x, axis);
    pd_shape shape = pd_join_shapes(pd_job_of(x), pd_subshape(x->shape, 0, at), indices->shape);

    shape = pd_join_shapes(pd_job_of(x), shape, pd_subshape(x->shape, at + 1, x->shape.rank));
    if (indices->dtype != PD_INT32)
        indices = pd_cast(indices, PD_INT64);
    return pd_set_int(pd_emit("Gather", x->dtype, shape, PD_VALUES(x, indices)), "axis", at);
}

static pd_shape concatenated_shape(pd_values parts, size_t at)
{
    pd_job *job = pd_job_of(parts.at[0]);
    pd_shape shape = parts.at[0]->shape;

    for (size_t i = 1; i < parts.count; i++) {
        const pd_shape *next = &parts.at[i]->shape;

        if (next->rank != shape.rank)
            pd_refuse(job, "shapes %s and %s cannot be joined", pd_describe_shape(job, shape),
                      pd_describe_shape(job, *next));
        for (size_t axis = 0; axis < shape.rank; axis++) {
            int64_t *dim = &shape.dims[axis];

            if (axis == at) {
                *dim = *dim < 0 || next->dims[at] < 0 ? PD_FREE : *dim + next->dims[at];
            } else {
                pd_expect_dim(job, next->dims[axis], *dim);
                *dim = PD_MAX(*dim, next->dims[axis]);
            }
        }
    }
    return shape;
}

static pd_value *concat_constants(pd_values parts, size_t at, pd_shape shape)
{
    const pd_value *first = parts.at[0];
    const size_t size = pd_dtype_size(first->dtype), count = pd_shape_count(&shape);
    const size_t rows = count ? (size_t)pd_product(pd_job_of(first), shape, 0, at) : 0;
    char *data = pd_alloc(pd_job_of(first), count, size), *end = data;

    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < parts.count; i++) {
            const size_t width = pd_shape_count(&parts.at[i]->shape) / rows * size;
            end = mempcpy(end, (const char *)parts.at[i]->data + row * width, width);
        }
    return pd_constant(first->builder, first->dtype, shape, data);
}

pd_value *pd_concat(pd_values parts, int64_t axis)
{
    const size_t at = pd_axis(parts.at[0], axis);
    const pd_dtype dtype = pd_common_type(parts);
    const pd_shape shape = concatenated_shape(parts, at);
    pd_values typed = {0};
    bool is_constant = true;

    if (parts.count == 1)
        return parts.at[0];
    for (size_t i = 0; i < parts.count; i++) {
        pd_push_value(pd_job_of(parts.at[i]), &typed, pd_cast(parts.at[i], dtype));
        is_constant &= typed.at[i]->data != NULL;
    }
    return is_constant ? concat_constants(typed, at, shape)
                       : pd_set_int(pd_emit("Concat", dtype, shape, typed), "axis", at);
}

pd_value *pd_expand(pd_value *x, pd_shape shape)
{
    const pd_shape result = pd_broadcast_shapes(pd_job_of(x), x->shape, shape);
    const size_t added = result.rank - x->shape.rank;
    pd_shape wanted = result, strides = {result.rank};

    if (pd_shape_equal(&result, &x->shape))
        return x;
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] != 1) {
            wanted.dims[added + axis] = 1;
            strides.dims[added + axis] = strides_of(x->shape).dims[axis];
        }
    if (x->data && pd_product(pd_job_of(x), result, 0, result.rank) >= 0)
        return view_constant(x, result, strides, 0);
    return pd_emit("Expand", x->dtype, result, PD_VALUES(x, pd_shape_value(x->builder, wanted)));
}

pd_value *pd_repeat(pd_value *x, int64_t axis, int64_t times)
{
    const size_t at = pd_axis(x, axis);

    if (times == 1)
        return x;
    if (times < 1)
        pd_refuse(pd_job_of(x), "the number of repeats must be positive");
    x = pd_unsqueeze(x, at + 1);
    pd_shape shape = x->shape;
    shape.dims[at + 1] = times;
    return pd_merge_axes(pd_expand(x, shape), at, at + 2);
}

pd_value *pd_pad(pd_value *x, pd_shape before, pd_shape after, const char *mode, pd_value *fill)
{
    pd_builder *builder = x->builder;
    pd_shape shape = x->shape;

    pd_expect_dim(builder->job, (int64_t)before.rank, (int64_t)shape.rank);
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (before.dims[axis] < 0 || after.dims[axis] < 0)
            pd_refuse(builder->job, "its padding is negative");
        if (before.dims[axis] + after.dims[axis] > 0)
            shape.dims[axis] = shape.dims[axis] < 0 ? PD_FREE : shape.dims[axis] + before.dims[axis] + after.dims[axis];
    }
    if (pd_shape_equal(&shape, &x->shape))
        return x;

    pd_value *pads = pd_concat(PD_VALUES(pd_shape_value(builder, before), pd_shape_value(builder, after)), 0);
    return pd_set_text(pd_emit("Pad", x->dtype, shape, PD_VALUES(x, pads, fill ? pd_cast(fill, x->dtype) : NULL)),
                       "mode", mode);
}

pd_value *pd_range(pd_builder *builder, int64_t size)
{
    pd_value *limit = pd_reshape(pd_shape_value(builder, PD_DIMS(size)), PD_SCALAR_SHAPE);

    return pd_emit("Range", PD_INT64, PD_DIMS(size),
                   PD_VALUES(pd_scalar(builder, PD_INT64, 0), limit, pd_scalar(builder, PD_INT64, 1)));
}
