/* Slice and Split. */
#include "engine/ops/strided.h"
#include "engine/rows.h"

/* What is taken along each axis. */
typedef struct {
    int64_t starts[PD_MAX_RANK], steps[PD_MAX_RANK];
    pd_shape shape;
} cut;

static cut cut_nothing(const pd_shape *shape)
{
    cut whole = {.shape = *shape};

    for (size_t axis = 0; axis < shape->rank; axis++)
        whole.steps[axis] = 1;
    return whole;
}

static pd_value *emit_cut(pd_node *node, pd_value *x, const cut *c)
{
    size_t rank = x->shape.rank;
    int64_t perm[PD_MAX_RANK];
    pd_value *source = pd_untransposed(x, perm);
    cut moved = *c;

    if (!source)
        return PD_EMIT_WITH(node, "Cut",
                            PD_ATTRIBUTES(PD_INTS("starts", c->starts, rank), PD_INTS("steps", c->steps, rank),
                                          PD_INTS("shape", c->shape.dims, rank)),
                            x);
    for (size_t axis = 0; axis < rank; axis++) {
        moved.starts[perm[axis]] = c->starts[axis];
        moved.steps[perm[axis]] = c->steps[axis];
        moved.shape.dims[perm[axis]] = c->shape.dims[axis];
    }
    return pd_transpose(node, emit_cut(node, source, &moved), perm);
}

static bool compile_cut(pd_node *node)
{
    pd_value *x = node->inputs[0];
    pd_ints starts = pd_attribute_ints(node, "starts"), steps = pd_attribute_ints(node, "steps");
    pd_ints sizes = pd_attribute_ints(node, "shape");
    pd_selection selection = pd_select_all(&x->shape);
    pd_shape shape = x->shape;

    for (size_t axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = selection.sizes[axis] = sizes.at[axis];
        selection.first += (size_t)(starts.at[axis] * selection.strides[axis]);
        selection.strides[axis] *= steps.at[axis];
    }
    if (!pd_output(node, 0, x->dtype, &shape) || !pd_copy_selection(node, &selection))
        return false;
    return !node->is_view || pd_set_output(node, 0, x);
}

static int64_t clamp_index(int64_t index, int64_t size, int64_t low, int64_t high)
{
    return PD_MIN(PD_MAX(index < 0 ? index + size : index, low), high);
}

static void cut_axis(cut *c, size_t axis, int64_t start, int64_t end, int64_t step)
{
    int64_t size = c->shape.dims[axis], last = step > 0 ? size : size - 1;

    start = clamp_index(start, size, 0, last);
    end = clamp_index(end, size, step > 0 ? 0 : -1, last);
    step = PD_MIN(PD_MAX(step, -size - 1), size + 1);

    int64_t distance = step > 0 ? end - start : start - end;
    c->shape.dims[axis] = distance > 0 ? (distance - 1) / (step > 0 ? step : -step) + 1 : 0;
    c->starts[axis] = PD_MAX(start, 0);
    c->steps[axis] = step;
}

typedef struct {
    pd_ints starts, ends, axes, steps;
} slice_lists;

static bool read_slice_lists(pd_node *node, slice_lists *lists)
{
    unsigned distinct;

    if (!pd_input_or_attribute_ints(node, 1, "starts", &lists->starts) ||
        !pd_input_or_attribute_ints(node, 2, "ends", &lists->ends) ||
        !pd_input_or_attribute_ints(node, 3, "axes", &lists->axes) || !pd_input_ints(node, 4, &lists->steps))
        return false;

    size_t count = lists->starts.count;
    if (lists->ends.count != count || (lists->axes.count && lists->axes.count != count) ||
        (lists->steps.count && lists->steps.count != count))
        return pd_refuse(node, "its starts, ends, axes and steps differ in length");
    return pd_axes(node, lists->axes, node->inputs[0]->shape.rank, &distinct);
}

static bool compile_slice(pd_node *node)
{
    pd_value *x = node->inputs[0];
    cut c = cut_nothing(&x->shape);
    unsigned narrowed = 0;
    slice_lists lists;

    if (!read_slice_lists(node, &lists))
        return false;
    for (size_t i = 0, axis; i < lists.starts.count; i++) {
        int64_t start = lists.starts.at[i], end = lists.ends.at[i], step = lists.steps.count ? lists.steps.at[i] : 1;

        if (!pd_axis(node, lists.axes.count ? lists.axes.at[i] : (int64_t)i, x->shape.rank, &axis))
            return false;
        if (step == 0)
            return pd_refuse(node, "its step on axis %zu is 0", axis);
        cut_axis(&c, axis, start, end, step);

        /* "To the end" is any very large number, or the batch size itself. */
        bool ends_at_batch = pd_input_power(node, 2, i) && pd_has_rows_on(node, 0, axis);
        if (start != 0 || step != 1 || (end < INT32_MAX && !ends_at_batch))
            narrowed |= 1U << axis;
        else if (ends_at_batch)
            pd_carry_size(node, 2, i, 0, axis);
    }
    pd_carry_axes(node, 0, 0, narrowed);
    return pd_set_output(node, 0, emit_cut(node, x, &c));
}

/* With no sizes given, the parts are equal, but for a smaller last one. */
static bool read_split_sizes(pd_node *node, int64_t whole, pd_ints *sizes)
{
    int64_t parts = (int64_t)node->output_count, each = (whole + parts - 1) / parts, left = whole;

    if (!pd_input_or_attribute_ints(node, 1, "split", sizes))
        return false;
    if (sizes->count == 0) {
        int64_t *equal = pd_compile_memory(node, node->output_count, sizeof *equal);
        if (!equal)
            return false;
        for (int64_t i = 0; i < parts; i++)
            equal[i] = PD_MAX(PD_MIN(each, whole - i * each), 0);
        *sizes = (pd_ints){equal, node->output_count};
    }
    if (sizes->count != node->output_count || pd_attribute_int(node, "num_outputs", parts) != parts)
        return pd_refuse(node, "the number of its parts is not that of its %zu outputs", node->output_count);
    for (size_t i = 0; i < sizes->count && left >= 0; i++)
        left = sizes->at[i] < 0 ? -1 : left - sizes->at[i];
    return left == 0 || pd_refuse(node, "its parts do not add up to the axis's size of %lld", (long long)whole);
}

static bool compile_split(pd_node *node)
{
    pd_value *x = node->inputs[0];
    cut c = cut_nothing(&x->shape);
    pd_ints sizes;
    size_t axis;

    if (!pd_axis(node, pd_attribute_int(node, "axis", 0), x->shape.rank, &axis) ||
        !read_split_sizes(node, x->shape.dims[axis], &sizes))
        return false;
    for (size_t i = 0; i < sizes.count; c.starts[axis] += sizes.at[i++]) {
        c.shape.dims[axis] = sizes.at[i];
        pd_carry_axes(node, 0, i, 1U << axis);
        if (!pd_set_output(node, i, emit_cut(node, x, &c)))
            return false;
    }
    return true;
}

const pd_op pd_slice_ops[] = {
    {"Cut", 1, 1, 1, compile_cut, .flags = PD_OP_INTERNAL},
    {"Slice", 1, 5, 1, compile_slice, .flags = PD_OP_SELECTS},
    {"Split", 1, 2, PD_VARIADIC, compile_split, .flags = PD_OP_SELECTS},
    {0},
};
