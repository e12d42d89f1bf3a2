/* The checks, memory and small emitters that op.h offers to operators. */
#include <stdarg.h>
#include <stdio.h>

#include "engine/fingerprint.h"
#include "engine/graph.h"

void pd_set_refusal(pd_node *node, const char *format, ...)
{
    pd_compiler *compiler = node->graph->compiler;
    va_list args;

    if (compiler->failed)
        return;
    compiler->failed = true;
    compiler->err->code = PD_BAD_MODEL;
    va_start(args, format);
    vsnprintf(compiler->err->message, sizeof compiler->err->message, format, args);
    va_end(args);
}

bool pd_axis(pd_node *node, int64_t axis, size_t rank, size_t *result)
{
    *result = 0;
    if (axis < -(int64_t)rank || axis >= (int64_t)rank)
        return pd_refuse(node, "axis %lld is out of range for %zu axes", (long long)axis, rank);
    *result = (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
    return true;
}

bool pd_axes(pd_node *node, pd_ints axes, size_t rank, unsigned *set)
{
    *set = 0;
    if (rank > PD_MAX_RANK)
        return pd_refuse(node, "a tensor would have %zu axes, and the limit is %d" PD_RAISE_RANK, rank, PD_MAX_RANK);
    for (size_t i = 0; i < axes.count; i++) {
        size_t axis;

        if (!pd_axis(node, axes.at[i], rank, &axis))
            return false;
        if (*set & (1U << axis))
            return pd_refuse(node, "axis %zu is given twice", axis);
        *set |= 1U << axis;
    }
    return true;
}

static const pd_value *input_at(const pd_node *node, size_t input)
{
    return input < node->input_count ? node->inputs[input] : NULL;
}

bool pd_require_type(pd_node *node, size_t input, pd_dtype dtype)
{
    const pd_value *value = input_at(node, input);

    if (value && value->dtype != dtype)
        return pd_refuse(node, "its input %zu is %s, expected %s", input, pd_dtype_name(value->dtype),
                         pd_dtype_name(dtype));
    return true;
}

bool pd_require_rank(pd_node *node, size_t input, size_t min_rank, size_t max_rank)
{
    const pd_value *value = input_at(node, input);

    if (!value || (value->shape.rank >= min_rank && value->shape.rank <= max_rank))
        return true;

    const char *bound = value->shape.rank < min_rank ? "at least " : "at most ";
    return pd_refuse(node, "its input %zu has shape %s, expected %s%zu axes", input,
                     pd_shape_format(&value->shape).text, min_rank == max_rank ? "" : bound,
                     value->shape.rank < min_rank ? min_rank : max_rank);
}

bool pd_require_shape(pd_node *node, size_t input, const pd_shape *shape)
{
    const pd_value *value = input_at(node, input);

    if (value && !pd_shape_equal(&value->shape, shape))
        return pd_refuse(node, "its input %zu has shape %s, expected %s", input, pd_shape_format(&value->shape).text,
                         pd_shape_format(shape).text);
    return true;
}

bool pd_require_constant(pd_node *node, size_t input)
{
    const pd_value *value = input_at(node, input);

    if (value && !value->data)
        return pd_refuse(node,
                         "its input %zu depends on a request's data, and must be a constant or follow from "
                         "shapes alone; fix its value when you export the model",
                         input);
    return true;
}

bool pd_broadcast(pd_node *node, pd_shape *shape, const pd_shape *other)
{
    pd_shape result = {.rank = PD_MAX(shape->rank, other->rank)};

    for (size_t back = 1; back <= result.rank; back++) {
        int64_t a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;

        if (a != b && a != 1 && b != 1)
            return pd_refuse(node, "the shapes %s and %s do not broadcast", pd_shape_format(shape).text,
                             pd_shape_format(other).text);
        result.dims[result.rank - back] = a == 1 ? b : a;
    }
    *shape = result;
    return true;
}

size_t pd_shape_span(const pd_shape *shape, size_t from, size_t to)
{
    size_t span = 1;

    for (size_t axis = from; axis < to; axis++)
        span *= (size_t)shape->dims[axis];
    return span;
}

pd_shape pd_column_shape(int64_t size, size_t rank)
{
    pd_shape shape = {rank, {size}};

    for (size_t axis = 1; axis < PD_MAX_RANK; axis++)
        shape.dims[axis] = 1;
    return shape;
}

bool pd_output(pd_node *node, size_t output, pd_dtype dtype, const pd_shape *shape)
{
    pd_value *value = pd_value_create(node->graph->compiler, dtype, shape);

    if (value)
        value->producer = node;
    return pd_set_output(node, output, value);
}

bool pd_set_output(pd_node *node, size_t output, pd_value *value)
{
    if (!value || node->graph->compiler->failed)
        return false;
    node->outputs[output] = value;
    return true;
}

bool pd_wants_output(const pd_node *node, size_t output)
{
    return output < node->output_count && node->wanted[output];
}

void *pd_plan_memory(pd_node *node, size_t count, size_t size)
{
    return pd_compiler_allocate(node->graph->compiler, node->memory, count, size);
}

void *pd_params(pd_node *node, size_t size)
{
    node->params = pd_plan_memory(node, 1, size);
    return node->params;
}

void *pd_compile_memory(pd_node *node, size_t count, size_t size)
{
    return pd_compiler_scratch(node->graph->compiler, count, size);
}

void *pd_packed_memory(pd_node *node, pd_value *const sources[], size_t source_count, uint64_t format, size_t size,
                       bool *is_new)
{
    pd_compiler *compiler = node->graph->compiler;
    uint64_t key = pd_mix_text(format, node->op->name);
    void *memory = NULL;

    size = PD_MAX(size, PD_CACHE_LINE); /* which the arena aligns */
    for (size_t i = 0; i < source_count; i++)
        key = pd_mix(key, sources[i] ? sources[i]->fingerprint : 0);
    if (!compiler->failed && node->memory == compiler->plan_memory)
        memory = pd_pack_cache_get(compiler->network->packed, key, size, is_new);
    if (memory)
        return memory;
    *is_new = true;
    return pd_plan_memory(node, size, 1);
}

pd_value *pd_constant(pd_node *node, pd_dtype dtype, const pd_shape *shape, const void *data)
{
    pd_value *value = pd_value_create(node->graph->compiler, dtype, shape);
    void *copy = value ? pd_compile_memory(node, value->count, pd_dtype_size(dtype)) : NULL;

    if (!copy)
        return NULL;
    if (value->count)
        value->data = memcpy(copy, data, pd_value_size(value));
    value->fingerprint = pd_tensor_fingerprint(&(pd_tensor){dtype, value->shape, value->data});
    return value;
}

pd_value *pd_constant_float(pd_node *node, float scalar)
{
    return pd_constant(node, PD_FLOAT32, &(pd_shape){0}, &scalar);
}

pd_value *pd_constant_ints(pd_node *node, const int64_t *ints, size_t count)
{
    return pd_constant(node, PD_INT64, &PD_SHAPE((int64_t)count), ints);
}

pd_value *pd_cast(pd_node *node, pd_value *x, pd_dtype dtype)
{
    return x && x->dtype == dtype ? x : PD_EMIT_WITH(node, "Cast", PD_ATTRIBUTES(PD_INT("to", dtype)), x);
}
