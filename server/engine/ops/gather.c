/* The operators that read a tensor at given indices. */
#include "engine/ops/indexing.h"
#include "engine/ops/lowering.h"

static bool takes_everything_in_order(const pd_value *places, int64_t size)
{
    if (!places->data || places->count != (size_t)size)
        return false;
    for (int64_t i = 0; i < size; i++)
        if (((const int64_t *)places->data)[i] != i)
            return false;
    return true;
}

/* Keeps x's rank, and lets a transpose pass. */
static pd_value *take_on_axis(pd_node *node, pd_value *x, size_t axis, pd_value *places)
{
    int64_t perm[PD_MAX_RANK];
    pd_value *source = pd_untransposed(x, perm);
    pd_shape shape = x->shape;

    if (!places)
        return NULL;
    if (takes_everything_in_order(places, shape.dims[axis]))
        return x;
    if (source)
        return pd_transpose(node, take_on_axis(node, source, (size_t)perm[axis], places), perm);
    shape.dims[axis] = (int64_t)places->count;
    return pd_reshape(node, pd_take(node, x, axis, axis + 1, places), &shape);
}

static bool compile_gather(pd_node *node)
{
    pd_value *x = node->inputs[0], *indices = node->inputs[1];
    size_t axis, rank = x->shape.rank;
    pd_shape shape = {0};

    if (!pd_axis(node, pd_attribute_int(node, "axis", 0), rank, &axis) ||
        !pd_append_dims(node, &shape, x->shape.dims, axis) ||
        !pd_append_dims(node, &shape, indices->shape.dims, indices->shape.rank) ||
        !pd_append_dims(node, &shape, x->shape.dims + axis + 1, rank - axis - 1))
        return false;
    for (size_t other = 0; other < rank; other++)
        if (other != axis)
            pd_carry_axis(node, 0, other, 0, other < axis ? other : other + indices->shape.rank - 1);
    for (size_t other = 0; other < indices->shape.rank; other++)
        pd_carry_axis(node, 1, other, 0, axis + other);

    pd_value *places = pd_locate_on_axis(node, indices, x->shape.dims[axis], true);

    return pd_set_output(node, 0, pd_reshape(node, take_on_axis(node, x, axis, places), &shape));
}

static bool compile_gather_elements(pd_node *node)
{
    pd_value *x = node->inputs[0], *indices = node->inputs[1];
    size_t axis, rank = x->shape.rank;

    if (!pd_axis(node, pd_attribute_int(node, "axis", 0), rank, &axis) || !pd_require_rank(node, 1, rank, rank))
        return false;
    pd_carry_axes(node, 0, 0, 1U << axis | pd_axes_without_batch(node, 1));
    pd_carry_axes(node, 1, 0, 0);

    pd_value *places = pd_locate_elements(node, indices, &x->shape, axis, true);

    return pd_set_output(node, 0, pd_reshape(node, pd_take(node, x, 0, rank, places), &indices->shape));
}

static bool compile_gather_tuples(pd_node *node)
{
    pd_value *x = node->inputs[0], *indices = node->inputs[1];
    size_t batch_axes = (size_t)pd_attribute_int(node, "batch_dims", 0);
    pd_shape shape;
    pd_value *places = pd_locate_tuples(node, indices, &x->shape, batch_axes, &shape);

    if (!places)
        return false;

    size_t last = indices->shape.rank - 1, end = batch_axes + (size_t)indices->shape.dims[last];

    pd_carry_axes(node, 0, 0, ~pd_axis_range(0, batch_axes));
    for (size_t axis = end; axis < x->shape.rank; axis++)
        pd_carry_axis(node, 0, axis, 0, last + axis - end);
    if (pd_tuples_spell_out_batch(node, 1))
        pd_carry_axis(node, 0, 0, 0, 0);
    pd_carry_axes(node, 1, 0, 1U << last);
    return pd_set_output(node, 0, pd_reshape(node, pd_take(node, x, 0, end, places), &shape));
}

/* Step t of a sequence of this length comes from step length - 1 - t, unless it lies past the end. */
static bool compile_reverse_sequence(pd_node *node)
{
    pd_value *x = node->inputs[0];
    int64_t batch = pd_attribute_int(node, "batch_axis", 1), time = pd_attribute_int(node, "time_axis", 0);

    if ((batch != 0 || time != 1) && (batch != 1 || time != 0))
        return pd_refuse(node, "batch_axis and time_axis are %lld and %lld, expected 0 and 1 in either order",
                         (long long)batch, (long long)time);
    if (!pd_require_rank(node, 0, 2, PD_MAX_RANK) || !pd_require_shape(node, 1, &PD_SHAPE(x->shape.dims[batch])))
        return false;

    pd_shape column = {time ? 2 : 1, {x->shape.dims[batch], 1}};
    pd_value *lengths =
        pd_reshape(node, pd_locate_on_axis(node, node->inputs[1], x->shape.dims[time] + 1, false), &column);
    pd_value *steps = pd_count_up(node, x->shape.dims[time], (size_t)batch);
    pd_value *mirrored = PD_EMIT(node, "Sub", lengths, PD_EMIT(node, "Add", steps, pd_constant_of(node, PD_INT64, 1)));
    pd_value *sources = PD_EMIT(node, "Where", PD_EMIT(node, "Less", steps, lengths), mirrored, steps);
    pd_value *places = pd_locate_elements(node, sources, &x->shape, (size_t)time, false);

    pd_carry_axes(node, 0, 0, 1U << time);
    pd_carry_axis(node, 1, 0, 0, (size_t)batch);
    return pd_set_output(node, 0, pd_reshape(node, pd_take(node, x, 0, 2, places), &x->shape));
}

/* The positions of a constant input's elements that are not 0, as a constant list. */
static pd_value *nonzero_positions(pd_node *node, size_t input)
{
    if (!node->inputs[input]->data && node->inputs[input]->count) {
        pd_set_refusal(node, "the shape of its output depends on a request's data; export it with Where and a mask");
        return NULL;
    }

    const pd_value *flags = pd_cast(node, node->inputs[input], PD_BOOL);
    int64_t *positions = flags ? pd_compile_memory(node, flags->count + 1, sizeof *positions) : NULL;
    size_t count = 0;

    if (!positions)
        return NULL;
    for (size_t i = 0; i < flags->count; i++)
        if (((const uint8_t *)flags->data)[i])
            positions[count++] = (int64_t)i;
    return pd_constant_ints(node, positions, count);
}

static bool compile_compress(pd_node *node)
{
    pd_value *x = node->inputs[0];
    size_t axis = 0;

    if (!pd_has_attribute(node, "axis"))
        x = pd_reshape(node, x, &PD_SHAPE((int64_t)x->count));
    else if (pd_axis(node, pd_attribute_int(node, "axis", 0), x->shape.rank, &axis))
        pd_carry_axes(node, 0, 0, 1U << axis);
    return pd_require_rank(node, 1, 1, 1) &&
           pd_set_output(node, 0, pd_gather_axis(node, x, axis, nonzero_positions(node, 1)));
}

/* Old exporters spell arange() this way. */
static bool compile_nonzero(pd_node *node)
{
    const pd_shape *shape = &node->inputs[0]->shape;
    pd_shape column = PD_SHAPE((int64_t)shape->rank, 1);
    int64_t strides[PD_MAX_RANK] = {0}, sizes[PD_MAX_RANK] = {0};

    for (size_t axis = 0; axis < shape->rank; axis++) {
        strides[axis] = (int64_t)PD_MAX(pd_shape_span(shape, axis + 1, shape->rank), 1);
        sizes[axis] = PD_MAX(shape->dims[axis], 1);
    }

    pd_value *y = PD_EMIT(node, "Div", nonzero_positions(node, 0), pd_constant(node, PD_INT64, &column, strides));

    return pd_set_output(node, 0, PD_EMIT(node, "Mod", y, pd_constant(node, PD_INT64, &column, sizes)));
}

const pd_op pd_gather_ops[] = {
    {"Gather", 2, 2, 1, compile_gather, .flags = PD_OP_SELECTS},
    {"GatherElements", 2, 2, 1, compile_gather_elements, .flags = PD_OP_SELECTS},
    {"GatherND", 2, 2, 1, compile_gather_tuples, .flags = PD_OP_SELECTS},
    {"ReverseSequence", 2, 2, 1, compile_reverse_sequence},
    {"Compress", 2, 2, 1, compile_compress, .flags = PD_OP_SELECTS, .note = "The condition is a constant."},
    {"NonZero", 1, 1, 1, compile_nonzero, .note = "The input is a constant."},
    {0},
};
