/* Operators whose results are known once shapes are. */
#include <math.h>
#include <string.h>

#include "engine/ops/elements.h"
#include "engine/rows.h"

static pd_value *constant_value(pd_node *node)
{
    pd_floats floats = pd_attribute_floats(node, "value_floats");
    pd_ints ints = pd_attribute_ints(node, "value_ints");

    if (pd_has_attribute(node, "value_float"))
        return pd_constant_float(node, pd_attribute_float(node, "value_float", 0));
    if (pd_has_attribute(node, "value_int"))
        return pd_constant(node, PD_INT64, &(pd_shape){0}, &(int64_t){pd_attribute_int(node, "value_int", 0)});
    if (pd_has_attribute(node, "value_floats"))
        return pd_constant(node, PD_FLOAT32, &PD_SHAPE((int64_t)floats.count), floats.at);
    if (pd_has_attribute(node, "value_ints"))
        return pd_constant_ints(node, ints.at, ints.count);
    pd_refuse(node, "its value is not a dense tensor of numbers");
    return NULL;
}

static bool compile_constant(pd_node *node)
{
    pd_value *tensor = pd_attribute_tensor(node, "value");

    return pd_set_output(node, 0, tensor ? tensor : constant_value(node));
}

/* Gives the output the powers of N, given where the batch size is among its `count` elements, if anywhere. */
static void settle_sizes(pd_node *node, size_t count, size_t batch_at)
{
    pd_rows rows = pd_input_rows(node, 0);
    int64_t *powers =
        rows.kind == PD_ROWS_AXIS && batch_at < count ? pd_compile_memory(node, count, sizeof *powers) : NULL;

    if (powers)
        powers[batch_at] = 1;
    pd_proof_settle(node, 0, rows.kind == PD_ROWS_MIXED ? rows : (pd_rows){.powers = powers});
}

static size_t clamp_axis(int64_t axis, size_t rank)
{
    return (size_t)PD_MAX(PD_MIN(axis < 0 ? axis + (int64_t)rank : axis, (int64_t)rank), 0);
}

static bool compile_shape(pd_node *node)
{
    const pd_shape *shape = &node->inputs[0]->shape;
    size_t start = clamp_axis(pd_attribute_int(node, "start", 0), shape->rank);
    size_t end = clamp_axis(pd_attribute_int(node, "end", INT64_MAX), shape->rank);
    size_t count = end > start ? end - start : 0;

    settle_sizes(node, count, pd_input_rows(node, 0).axis - start);
    return pd_set_output(node, 0, pd_constant_ints(node, shape->dims + start, count));
}

static bool compile_size(pd_node *node)
{
    settle_sizes(node, 1, 0);
    return pd_set_output(node, 0,
                         pd_constant(node, PD_INT64, &(pd_shape){0}, &(int64_t){(int64_t)node->inputs[0]->count}));
}

static bool compile_constant_of_shape(pd_node *node)
{
    pd_value *given = pd_attribute_tensor(node, "value");
    pd_value *fill = pd_reshape(node, given ? given : pd_constant_float(node, 0), &(pd_shape){0});

    if (!pd_require_constant(node, 0) || !pd_set_output(node, 0, PD_EMIT(node, "Expand", fill, node->inputs[0])))
        return false;
    for (size_t axis = 0; axis < node->inputs[0]->count; axis++)
        pd_carry_size(node, 0, axis, 0, axis);
    return true;
}

/* Room for the elements of a constant, or a refusal if it would pass the memory limit. */
static void *elements_of(pd_node *node, pd_dtype dtype, const pd_shape *shape)
{
    const pd_value *checked = pd_value_create(node->graph->compiler, dtype, shape);

    return checked ? pd_compile_memory(node, checked->count, pd_dtype_size(dtype)) : NULL;
}

static pd_value *float_range(pd_node *node, float start, float limit, float delta)
{
    double length = ceil(((double)limit - start) / delta);

    if (!(length < 0x1p62)) {
        pd_refuse(node, "the range from %g to %g by %g has no end", start, limit, delta);
        return NULL;
    }

    pd_shape shape = PD_SHAPE(length > 0 ? (int64_t)length : 0);
    float *elements = elements_of(node, PD_FLOAT32, &shape);
    for (int64_t i = 0; elements && i < shape.dims[0]; i++)
        elements[i] = (float)(start + (double)i * delta);
    return elements ? pd_constant(node, PD_FLOAT32, &shape, elements) : NULL;
}

static pd_value *integer_range(pd_node *node, int64_t start, int64_t limit, int64_t delta)
{
    if (delta == 0) {
        pd_refuse(node, "its step is 0");
        return NULL;
    }

    uint64_t distance = delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t stride = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
    uint64_t length = (delta > 0 ? limit > start : limit < start) ? (distance - 1) / stride + 1 : 0;
    pd_shape shape = PD_SHAPE((int64_t)PD_MIN(length, INT64_MAX));
    int64_t *elements = elements_of(node, PD_INT64, &shape);
    for (uint64_t i = 0; elements && i < length; i++)
        elements[i] = (int64_t)((uint64_t)start + i * (uint64_t)delta);
    return elements ? pd_constant(node, PD_INT64, &shape, elements) : NULL;
}

static bool compile_range(pd_node *node)
{
    pd_dtype dtype = node->inputs[0]->dtype;
    pd_floats floats[3];
    pd_ints ints[3];

    for (size_t i = 0; i < 3; i++) {
        if (!pd_require_type(node, i, dtype) || !pd_input_floats(node, i, &floats[i]) ||
            !pd_input_ints(node, i, &ints[i]))
            return false;
        if (ints[i].count != 1)
            return pd_refuse(node, "its input %zu has %zu elements, expected one", i, ints[i].count);
    }
    if (dtype == PD_FLOAT32)
        return pd_set_output(node, 0, float_range(node, *floats[0].at, *floats[1].at, *floats[2].at));
    return pd_set_output(node, 0, pd_cast(node, integer_range(node, *ints[0].at, *ints[1].at, *ints[2].at), dtype));
}

static bool compile_eye_like(pd_node *node)
{
    const pd_shape *shape = &node->inputs[0]->shape;
    int64_t offset = pd_attribute_int(node, "k", 0);
    pd_dtype dtype;

    if (!pd_require_rank(node, 0, 2, 2) ||
        !pd_compute_type(node, pd_attribute_int(node, "dtype", node->inputs[0]->dtype), &dtype))
        return false;

    bool *elements = elements_of(node, PD_BOOL, shape);
    for (int64_t i = 0; elements && i < (int64_t)node->inputs[0]->count; i++)
        elements[i] = i % shape->dims[1] - i / shape->dims[1] == offset;
    return elements && pd_set_output(node, 0, pd_cast(node, pd_constant(node, PD_BOOL, shape, elements), dtype));
}

static bool run_copy_to_samples(const pd_step *step, pd_frame *frame)
{
    for (size_t sample = 0; sample < frame->samples; sample++)
        memcpy(pd_out(step, frame, 0, sample), pd_in(step, frame, 0, sample), step->outputs[0].stride);
    return true;
}

/* For an output that is a constant for each row. */
static bool compile_copy_to_samples(pd_node *node)
{
    node->run = run_copy_to_samples;
    return pd_output(node, 0, node->inputs[0]->dtype, &node->inputs[0]->shape);
}

const pd_op pd_constant_ops[] = {
    {"Constant", 0, 0, 1, compile_constant, .note = "Dense tensors of numbers."},
    {"ConstantOfShape", 1, 1, 1, compile_constant_of_shape},
    {"EyeLike", 1, 1, 1, compile_eye_like},
    {"Range", 3, 3, 1, compile_range},
    {"Shape", 1, 1, 1, compile_shape},
    {"Size", 1, 1, 1, compile_size},
    {"CopyToSamples", 1, 1, 1, compile_copy_to_samples, .flags = PD_OP_INTERNAL | PD_OP_NEVER_FOLDS},
    {0},
};
