/* Operators that give the same elements another shape. None costs a step. */
#include "engine/rows.h"

static bool compile_view(pd_node *node)
{
    pd_ints dims = pd_attribute_ints(node, "shape");
    pd_shape shape = {dims.count};

    for (size_t axis = 0; axis < dims.count; axis++)
        shape.dims[axis] = dims.at[axis];
    if (!pd_output(node, 0, node->inputs[0]->dtype, &shape))
        return false;
    if (node->outputs[0]->count != node->inputs[0]->count)
        return pd_refuse(node, "the shape %s cannot become %s", pd_shape_format(&node->inputs[0]->shape).text,
                         pd_shape_format(&shape).text);
    node->is_view = true;
    return true;
}

pd_value *pd_reshape(pd_node *node, pd_value *x, const pd_shape *shape)
{
    if (x && shape->rank > PD_MAX_RANK) {
        pd_refuse(node, "a tensor would have %zu axes, and the limit is %d" PD_RAISE_RANK, shape->rank, PD_MAX_RANK);
        return NULL;
    }
    if (!x || pd_shape_equal(&x->shape, shape))
        return x;

    const pd_node *earlier = pd_producer(x, "View");
    if (earlier)
        return pd_reshape(node, earlier->inputs[0], shape);
    return PD_EMIT_WITH(node, "View", PD_ATTRIBUTES(PD_INTS("shape", shape->dims, shape->rank)), x);
}

static bool set_shape(pd_node *node, const pd_shape *shape)
{
    return pd_set_output(node, 0, pd_reshape(node, node->inputs[0], shape));
}

/* Fills in the zeros and the -1; *inferred is the axis of the latter, or the rank. */
static bool resolve_shape(pd_node *node, pd_ints dims, pd_shape *shape, size_t *inferred)
{
    const pd_value *x = node->inputs[0];
    bool zero_copies = !pd_attribute_int(node, "allowzero", 0);
    size_t known = 1;

    *shape = (pd_shape){dims.count};
    *inferred = dims.count;
    for (size_t axis = 0; axis < dims.count; axis++) {
        bool copies = dims.at[axis] == 0 && zero_copies;

        shape->dims[axis] = copies && axis < x->shape.rank ? x->shape.dims[axis] : dims.at[axis];
        if (dims.at[axis] == -1 && *inferred == dims.count)
            *inferred = axis;
        else if (dims.at[axis] < 0 || (copies && axis >= x->shape.rank) ||
                 __builtin_mul_overflow(known, shape->dims[axis], &known))
            return pd_refuse(node, "%lld is not valid as element %zu of its shape", (long long)dims.at[axis], axis);
    }
    if (*inferred == dims.count)
        return true;
    if (known == 0 || x->count % known)
        return pd_refuse(node, "the shape %s does not divide into parts of %zu elements",
                         pd_shape_format(&x->shape).text, known);
    shape->dims[*inferred] = (int64_t)(x->count / known);
    return true;
}

/* The rows go to the axis whose size is said to grow with them, or else to the one whose size is left open. */
static void carry_reshape(pd_node *node, pd_ints dims, size_t inferred)
{
    pd_rows rows = pd_input_rows(node, 0);
    bool is_named = false;

    for (size_t axis = 0; axis < dims.count && rows.kind == PD_ROWS_AXIS; axis++) {
        bool grows = pd_input_power(node, 1, axis) != 0;

        if (grows)
            pd_carry_size(node, 1, axis, 0, axis);
        if (grows || (dims.at[axis] == 0 && axis == rows.axis)) {
            pd_carry_reshaped(node, axis);
            is_named = true;
        }
    }
    if (!is_named && node->graph->compiler->is_batch_fixed)
        pd_carry_reshaped_by_position(node);
    else if (!is_named)
        pd_carry_reshaped(node, inferred);
}

static bool compile_reshape(pd_node *node)
{
    pd_ints dims;
    pd_shape shape;
    size_t inferred;

    if (!pd_input_ints(node, 1, &dims))
        return false;
    if (dims.count > PD_MAX_RANK)
        return pd_refuse(node, "its output would have %zu axes, and the limit is %d" PD_RAISE_RANK, dims.count,
                         PD_MAX_RANK);
    if (!resolve_shape(node, dims, &shape, &inferred) || !set_shape(node, &shape))
        return false;
    carry_reshape(node, dims, inferred);
    return true;
}

static bool compile_flatten(pd_node *node)
{
    const pd_shape *shape = &node->inputs[0]->shape;
    int64_t given = pd_attribute_int(node, "axis", 1);
    size_t axis = shape->rank;

    if (given != (int64_t)shape->rank && !pd_axis(node, given, shape->rank, &axis))
        return false;
    if (!set_shape(node,
                   &PD_SHAPE((int64_t)pd_shape_span(shape, 0, axis), (int64_t)pd_shape_span(shape, axis, shape->rank))))
        return false;
    if (axis == 0 && node->graph->compiler->is_batch_fixed) /* a Reshape to [1, -1] */
        pd_carry_reshaped_by_position(node);
    else
        pd_carry_reshaped(node, pd_input_rows(node, 0).axis >= axis);
    return true;
}

static bool compile_squeeze(pd_node *node)
{
    const pd_shape *from = &node->inputs[0]->shape;
    pd_shape shape = {0};
    pd_ints axes;
    unsigned dropped;

    if (!pd_input_or_attribute_ints(node, 1, "axes", &axes) || !pd_axes(node, axes, from->rank, &dropped))
        return false;
    for (size_t axis = 0; axis < from->rank; axis++) {
        if (axes.count == 0 && from->dims[axis] == 1)
            dropped |= 1U << axis;
        if (!(dropped & (1U << axis))) {
            pd_carry_axis(node, 0, axis, 0, shape.rank);
            shape.dims[shape.rank++] = from->dims[axis];
        } else if (from->dims[axis] != 1) {
            return pd_refuse(node, "axis %zu of the shape %s is not of size 1", axis, pd_shape_format(from).text);
        }
    }
    return set_shape(node, &shape);
}

static bool compile_unsqueeze(pd_node *node)
{
    const pd_shape *from = &node->inputs[0]->shape;
    pd_ints axes;
    unsigned added;

    if (!pd_input_or_attribute_ints(node, 1, "axes", &axes) || !pd_axes(node, axes, from->rank + axes.count, &added))
        return false;

    pd_shape shape = {from->rank + axes.count};
    for (size_t axis = 0, source = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = 1;
        if (!(added & (1U << axis))) {
            pd_carry_axis(node, 0, source, 0, axis);
            shape.dims[axis] = from->dims[source++];
        }
    }
    return set_shape(node, &shape);
}

static bool compile_identity(pd_node *node)
{
    pd_proof_settle(node, 0, pd_input_rows(node, 0));
    return pd_set_output(node, 0, node->inputs[0]);
}

static bool compile_dropout(pd_node *node)
{
    const pd_shape *shape = &node->inputs[0]->shape;
    pd_floats ratio;
    pd_ints training;

    if (!pd_input_ints(node, 2, &training))
        return false;
    if (training.count && training.at[0] && !(pd_input_floats(node, 1, &ratio) && ratio.count && ratio.at[0] == 0))
        return pd_refuse(node, "it is in training mode; export the model for inference, after model.eval()");
    if (pd_wants_output(node, 1)) {
        pd_value *kept = pd_cast(node, pd_constant_float(node, 1), node->opset < 10 ? PD_FLOAT32 : PD_BOOL);

        pd_carry_axes(node, 0, 1, 0);
        pd_set_output(node, 1, PD_EMIT(node, "Expand", kept, pd_constant_ints(node, shape->dims, shape->rank)));
    }
    return compile_identity(node);
}

const pd_op pd_reshape_ops[] = {
    {"View", 1, 1, 1, compile_view, .flags = PD_OP_INTERNAL},
    {"Reshape", 2, 2, 1, compile_reshape, .flags = PD_OP_SELECTS},
    {"Flatten", 1, 1, 1, compile_flatten, .flags = PD_OP_SELECTS},
    {"Squeeze", 1, 2, 1, compile_squeeze, .flags = PD_OP_SELECTS},
    {"Unsqueeze", 1, 2, 1, compile_unsqueeze, .flags = PD_OP_SELECTS},
    {"Identity", 1, 1, 1, compile_identity},
    {"Dropout", 1, 3, 2, compile_dropout, .note = "Not in training mode."},
    {0},
};
