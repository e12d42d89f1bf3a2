/* Padding and cropping. A constant is one "PadWith" step; the other modes gather along each axis. */
#include "engine/ops/pad.h"

#include <string.h>

#include "engine/ops/lowering.h"

typedef enum { CONSTANT, REFLECT, EDGE, WRAP } pad_mode;

typedef struct {
    pd_padding padding;
    size_t element_size, size; /* in bytes, as is the next */
    size_t first;              /* where the input's first element goes */
    size_t rank;               /* up to the last padded axis, whose rows are copied whole */
    size_t counts[PD_MAX_RANK], strides[PD_MAX_RANK], row_size;
    bool is_zero;
} pad_params;

/* Doubles what is filled, until the copies are long enough to run at full speed. */
static void fill(uint8_t *y, size_t size, const void *value, size_t value_size)
{
    memcpy(y, value, value_size);
    for (size_t done = value_size, piece; done < size; done += piece) {
        piece = PD_MIN(PD_MIN(done, 4 * PD_KIB), size - done);
        memcpy(y + done, y, piece);
    }
}

/* Returns the end of what it read. */
static const uint8_t *copy_inside(const pad_params *p, size_t axis, uint8_t *y, const uint8_t *x, pd_frame *frame)
{
    const size_t count = p->counts[axis], stride = p->strides[axis], row_size = p->row_size;

    if (axis + 1 < p->rank) {
        for (size_t i = 0; i < count; i++)
            x = copy_inside(p, axis + 1, y + i * stride, x, frame);
        return x;
    }
    for (size_t i = 0; i < count; i++, x += row_size)
        memcpy(y + i * stride, x, row_size);
    pd_worked(frame, count * (row_size / 16 + 3));
    return x;
}

static bool run_pad(const pd_step *step, pd_frame *frame)
{
    const pad_params *p = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        uint8_t *y = pd_out(step, frame, 0, sample);

        if (p->is_zero)
            memset(y, 0, p->size);
        else
            fill(y, p->size, pd_in(step, frame, 1, sample), p->element_size);
        copy_inside(p, 0, y + p->first, pd_in(step, frame, 0, sample), frame);
    }
    return true;
}

/* The axes before the last padded one count rows. They follow one of size 1, so that there always is one. */
static void plan_rows(pad_params *p, const pd_shape *from, const pd_shape *to)
{
    size_t last = from->rank - 1;

    while (last > 0 && from->dims[last] == to->dims[last])
        last--;
    p->rank = last + 1;
    p->counts[0] = 1;
    p->row_size = pd_shape_span(from, last, from->rank) * p->element_size;
    for (size_t axis = 0; axis <= last; axis++) {
        size_t stride = pd_shape_span(to, axis + 1, to->rank) * p->element_size;

        p->first += (size_t)p->padding.before[axis] * stride;
        if (axis < last) {
            p->counts[axis + 1] = (size_t)from->dims[axis];
            p->strides[axis + 1] = stride;
        }
    }
}

/* Takes a tensor that is not empty, a value, and padding that is not negative. */
static bool compile_pad_with(pd_node *node)
{
    const pd_value *x = node->inputs[0], *value = node->inputs[1];
    pd_ints before = pd_attribute_ints(node, "before"), after = pd_attribute_ints(node, "after");
    pd_shape shape = x->shape;
    pad_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        p->padding.before[axis] = before.at[axis];
        p->padding.after[axis] = after.at[axis];
        shape.dims[axis] += before.at[axis] + after.at[axis];
    }
    if (!pd_output(node, 0, x->dtype, &shape))
        return false;
    p->element_size = pd_dtype_size(x->dtype);
    p->size = pd_shape_count(&shape) * p->element_size;
    p->is_zero = value->data && memcmp(value->data, &(uint64_t){0}, p->element_size) == 0;
    plan_rows(p, &x->shape, &shape);
    node->run = run_pad;
    return true;
}

static unsigned padded_axes(const pd_padding *padding)
{
    unsigned axes = 0;

    for (size_t axis = 0; axis < PD_MAX_RANK; axis++)
        if (padding->before[axis] || padding->after[axis])
            axes |= 1U << axis;
    return axes;
}

pd_value *pd_unpadded(pd_node *node, pd_value *x, unsigned fixed_axes, pd_padding *padding)
{
    int64_t perm[PD_MAX_RANK];
    pd_value *source = pd_untransposed(x, perm);
    const pd_node *pad = (source ? source : x)->producer;
    const pad_params *p = pad && pad->run == run_pad ? pad->params : NULL;
    pd_padding found = {0};

    *padding = found;
    if (!p || !p->is_zero)
        return x;
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        found.before[axis] = p->padding.before[source ? (size_t)perm[axis] : axis];
        found.after[axis] = p->padding.after[source ? (size_t)perm[axis] : axis];
    }
    if (padded_axes(&found) & fixed_axes)
        return x;
    *padding = found;
    return source ? pd_transpose(node, pad->inputs[0], perm) : pad->inputs[0];
}

static pd_value *emit_step(pd_node *node, pd_value *x, const pd_padding *padding, pd_value *value)
{
    const size_t rank = x->shape.rank;

    return PD_EMIT_WITH(node, "PadWith",
                        PD_ATTRIBUTES(PD_INTS("before", padding->before, rank), PD_INTS("after", padding->after, rank)),
                        x, value);
}

pd_value *pd_pad_with_zeros(pd_node *node, pd_value *x, const pd_padding *padding)
{
    if (!x || !padded_axes(padding))
        return x;

    pd_value *zero = pd_constant_of(node, x->dtype, 0);
    pd_shape shape = x->shape;

    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] += padding->before[axis] + padding->after[axis];
    return x->count ? emit_step(node, x, padding, zero) : pd_expand(node, zero, &shape);
}

/* Lets a transpose pass. */
static pd_value *pad_with(pd_node *node, pd_value *x, const pd_padding *padding, pd_value *value)
{
    int64_t perm[PD_MAX_RANK];
    pd_value *source = pd_untransposed(x, perm);
    size_t rank = x->shape.rank;
    pd_padding moved = {0};

    if (!source)
        return emit_step(node, x, padding, value);
    for (size_t axis = 0; axis < rank; axis++) {
        moved.before[perm[axis]] = padding->before[axis];
        moved.after[perm[axis]] = padding->after[axis];
    }
    return pd_transpose(node, pad_with(node, source, &moved, value), perm);
}

static int64_t source_index(pad_mode mode, int64_t index, int64_t size)
{
    int64_t period = mode == WRAP ? size : PD_MAX(2 * size - 2, 1), phase = (index % period + period) % period;

    if (mode == EDGE)
        return PD_MIN(PD_MAX(index, 0), size - 1);
    return phase < size ? phase : period - phase;
}

static pd_value *repeat_along(pd_node *node, pd_value *x, pad_mode mode, size_t axis, int64_t before, int64_t length)
{
    int64_t *indices = x ? pd_compile_memory(node, (size_t)length, sizeof *indices) : NULL;

    if (!indices)
        return NULL;
    for (int64_t i = 0; i < length; i++)
        indices[i] = source_index(mode, i - before, x->shape.dims[axis]);
    return pd_gather_axis(node, x, axis, pd_constant_ints(node, indices, (size_t)length));
}

/* Cuts off what negative padding removes, and leaves the padding that then gives `shape`. */
static pd_value *crop(pd_node *node, pd_value *x, pd_padding *padding, const pd_shape *shape)
{
    for (size_t axis = 0; x && axis < shape->rank; axis++) {
        int64_t size = x->shape.dims[axis], start = PD_MIN(PD_MAX(-padding->before[axis], 0), size);
        int64_t end = PD_MAX(size + PD_MIN(padding->after[axis], 0), start);

        if (end - start < size)
            x = pd_slice_axis(node, x, axis, start, end);
        padding->before[axis] = PD_MAX(padding->before[axis], 0);
        padding->after[axis] = shape->dims[axis] - padding->before[axis] - (end - start);
    }
    return x;
}

static pd_value *pad(pd_node *node, pd_value *x, pad_mode mode, pd_padding padding, pd_value *value)
{
    pd_shape shape = x->shape;

    pd_carry_axes(node, 0, 0, padded_axes(&padding));
    for (size_t axis = 0; axis < shape.rank; axis++)
        if ((shape.dims[axis] += padding.before[axis] + padding.after[axis]) < 0) {
            pd_set_refusal(node, "its pads cut more from axis %zu than it has", axis);
            return NULL;
        }
    x = crop(node, x, &padding, &shape);
    if (!x || !padded_axes(&padding))
        return x;
    if (!x->count) {
        pd_value *y = pd_expand(node, value, &shape);

        if (y && y->count && mode != CONSTANT)
            pd_set_refusal(node, "its input is empty, so there is nothing to repeat");
        return y;
    }
    if (mode == CONSTANT)
        return pad_with(node, x, &padding, value);
    for (size_t axis = shape.rank; axis-- > 0;)
        if (padded_axes(&padding) >> axis & 1)
            x = repeat_along(node, x, mode, axis, padding.before[axis], shape.dims[axis]);
    return x;
}

static bool check_size(pd_node *node, int64_t size)
{
    const int64_t limit = (int64_t)1 << 40; /* far from any overflow */

    return (size >= -limit && size <= limit) || pd_refuse(node, "%lld is too large a size", (long long)size);
}

static bool read_padding(pd_node *node, pd_padding *padding)
{
    size_t axes[PD_MAX_RANK], count;
    pd_ints pads, given;

    if (!pd_input_or_attribute_ints(node, 1, "pads", &pads) || !pd_input_ints(node, 3, &given) ||
        !pd_listed_axes(node, given, node->inputs[0]->shape.rank, axes, &count))
        return false;
    if (pads.count != 2 * count)
        return pd_refuse(node, "pads has %zu numbers, expected %zu", pads.count, 2 * count);
    for (size_t i = 0; i < count; i++) {
        if (!check_size(node, pads.at[i]) || !check_size(node, pads.at[count + i]))
            return false;
        padding->before[axes[i]] = pads.at[i];
        padding->after[axes[i]] = pads.at[count + i];
    }
    return true;
}

static bool compile_pad(pd_node *node)
{
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
    pd_value *x = node->inputs[0], *value = node->inputs[2];
    pd_padding padding = {0};

    if (!read_padding(node, &padding))
        return false;
    if (!value || !value->count)
        value = pd_constant_float(node, pd_attribute_float(node, "value", 0));
    else if (value->count != 1)
        return pd_refuse(node, "its constant_value has %zu elements, expected 1", value->count);
    value = pd_cast(node, pd_reshape(node, value, &(pd_shape){0}), x->dtype);
    return pd_set_output(node, 0, pad(node, x, (pad_mode)pd_attribute_choice(node, "mode", modes), padding, value));
}

static bool compile_center(pd_node *node)
{
    pd_value *x = node->inputs[0];
    size_t axes[PD_MAX_RANK], count;
    pd_padding padding = {0};
    pd_ints sizes;

    if (!pd_listed_axes(node, pd_attribute_ints(node, "axes"), x->shape.rank, axes, &count) ||
        !pd_require_shape(node, 1, &PD_SHAPE((int64_t)count)) || !pd_input_ints(node, 1, &sizes))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!check_size(node, sizes.at[i]))
            return false;

        int64_t growth = sizes.at[i] - x->shape.dims[axes[i]];

        padding.before[axes[i]] = growth / 2;
        padding.after[axes[i]] = growth - growth / 2;
        pd_carry_size(node, 1, i, 0, axes[i]);
    }
    return pd_set_output(node, 0, pad(node, x, CONSTANT, padding, pd_constant_of(node, x->dtype, 0)));
}

const pd_op pd_pad_ops[] = {
    {"Pad", 1, 4, 1, compile_pad},
    {"CenterCropPad", 2, 2, 1, compile_center},
    {"PadWith", 2, 2, 1, compile_pad_with, .flags = PD_OP_INTERNAL},
    {0},
};
