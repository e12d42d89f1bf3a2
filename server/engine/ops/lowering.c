#include "engine/ops/lowering.h"

pd_around pd_around_axis(const pd_shape *shape, size_t axis)
{
    return (pd_around){pd_shape_span(shape, 0, axis), (size_t)shape->dims[axis],
                       pd_shape_span(shape, axis + 1, shape->rank)};
}

bool pd_append_dims(pd_node *node, pd_shape *shape, const int64_t *dims, size_t count)
{
    if (count > PD_MAX_RANK - shape->rank)
        return pd_refuse(node, "it needs a tensor of %zu axes, and the limit is %d" PD_RAISE_RANK, shape->rank + count,
                         PD_MAX_RANK);
    for (size_t i = 0; i < count; i++)
        shape->dims[shape->rank++] = dims[i];
    return true;
}

bool pd_require_broadcast(pd_node *node, const char *name, const pd_value *value, const pd_shape *shape)
{
    bool fits = value->shape.rank <= shape->rank;

    for (size_t back = 1; fits && back <= value->shape.rank; back++) {
        int64_t size = value->shape.dims[value->shape.rank - back];

        fits = size == 1 || size == shape->dims[shape->rank - back];
    }
    return fits || pd_refuse(node, "its %s has shape %s, which does not broadcast to %s", name,
                             pd_shape_format(&value->shape).text, pd_shape_format(shape).text);
}

bool pd_listed_axes(pd_node *node, pd_ints list, size_t rank, size_t axes[PD_MAX_RANK], size_t *count)
{
    unsigned set;

    if (!pd_axes(node, list, rank, &set))
        return false;
    *count = list.count ? list.count : rank;
    for (size_t i = 0; i < *count; i++)
        axes[i] = list.count ? (size_t)(list.at[i] + (list.at[i] < 0 ? (int64_t)rank : 0)) : i;
    return true;
}

static void order_with_last(unsigned axes, size_t rank, int64_t order[])
{
    size_t count = 0;

    for (unsigned is_last = 0; is_last <= 1; is_last++)
        for (size_t axis = 0; axis < rank; axis++)
            if ((axes >> axis & 1) == is_last)
                order[count++] = (int64_t)axis;
}

pd_value *pd_move_axes_last(pd_node *node, pd_value *x, unsigned axes)
{
    int64_t order[PD_MAX_RANK] = {0};

    if (!x)
        return NULL;
    order_with_last(axes, x->shape.rank, order);
    return pd_transpose(node, x, order);
}

pd_value *pd_move_axes_back(pd_node *node, pd_value *x, unsigned axes)
{
    int64_t order[PD_MAX_RANK] = {0}, inverse[PD_MAX_RANK] = {0};

    if (!x)
        return NULL;
    order_with_last(axes, x->shape.rank, order);
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        inverse[order[axis]] = (int64_t)axis;
    return pd_transpose(node, x, inverse);
}

pd_value *pd_to_wide(pd_node *node, pd_value *x)
{
    return x && x->dtype != PD_FLOAT32 ? pd_cast(node, x, PD_INT64) : x;
}

static pd_value *flip_top_bit(pd_node *node, pd_value *x)
{
    return PD_EMIT(node, "BitwiseXor", x, pd_constant_of(node, PD_INT64, INT64_MIN));
}

pd_value *pd_to_ordered(pd_node *node, pd_value *x)
{
    return x && x->dtype == PD_UINT64 ? flip_top_bit(node, pd_to_wide(node, x)) : pd_to_wide(node, x);
}

pd_value *pd_from_ordered(pd_node *node, pd_value *x, pd_dtype dtype)
{
    return pd_cast(node, dtype == PD_UINT64 ? flip_top_bit(node, x) : x, dtype);
}

pd_value *pd_constant_of(pd_node *node, pd_dtype dtype, int64_t value)
{
    return pd_cast(node, pd_constant(node, PD_INT64, &(pd_shape){0}, &value), dtype);
}

pd_value *pd_count_up(pd_node *node, int64_t count, size_t trailing_axes)
{
    pd_shape shape = pd_column_shape(count, 1 + trailing_axes);
    pd_value *range = PD_EMIT(node, "Range", pd_constant_of(node, PD_INT64, 0), pd_constant_of(node, PD_INT64, count),
                              pd_constant_of(node, PD_INT64, 1));

    return pd_reshape(node, range, &shape);
}

pd_value *pd_reduce(pd_node *node, const char *op, pd_value *x, unsigned axes)
{
    int64_t list[PD_MAX_RANK] = {0};
    size_t count = 0;

    for (int64_t axis = 0; axis < PD_MAX_RANK; axis++)
        if (axes >> axis & 1)
            list[count++] = axis;
    return PD_EMIT_WITH(node, op, PD_ATTRIBUTES(PD_INT("noop_with_empty_axes", 1)), x,
                        pd_constant_ints(node, list, count));
}

pd_value *pd_slice_axis(pd_node *node, pd_value *x, size_t axis, int64_t start, int64_t end)
{
    return PD_EMIT(node, "Slice", x, pd_constant_ints(node, &start, 1), pd_constant_ints(node, &end, 1),
                   pd_constant_ints(node, &(int64_t){(int64_t)axis}, 1));
}

pd_value *pd_gather_axis(pd_node *node, pd_value *x, size_t axis, pd_value *indices)
{
    return PD_EMIT_WITH(node, "Gather", PD_ATTRIBUTES(PD_INT("axis", (int64_t)axis)), x, indices);
}

pd_value *pd_expand(pd_node *node, pd_value *x, const pd_shape *shape)
{
    return PD_EMIT(node, "Expand", x, pd_constant_ints(node, shape->dims, shape->rank));
}

pd_value *pd_divide_unless_zero(pd_node *node, pd_value *x, pd_value *divisor)
{
    pd_value *is_zero = PD_EMIT(node, "Equal", divisor, pd_constant_float(node, 0));

    return PD_EMIT(node, "Div", x, PD_EMIT(node, "Where", is_zero, pd_constant_float(node, 1), divisor));
}

bool pd_input_int(pd_node *node, size_t input, int64_t *value)
{
    pd_ints ints;

    if (!pd_input_ints(node, input, &ints))
        return false;
    if (ints.count != 1)
        return pd_refuse(node, "input %zu has %zu elements, expected 1", input, ints.count);
    *value = ints.at[0];
    return true;
}
