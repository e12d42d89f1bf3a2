#include "import/graph/builder.h"

#include <inttypes.h>
#include <math.h>

#include "common/convert.h"
#include "import/graph/ops.h"

#define ATTRIBUTE_TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

enum { FIRST_SYMBOL = PD_FREE - 1 };

pd_builder *pd_builder_new(pd_job *job)
{
    return PD_NEW(job, pd_builder, .job = job, .label = "model", .scope = PD_NEW(job, pd_scope, 0));
}

void pd_push_value(pd_job *job, pd_values *values, pd_value *value)
{
    PD_APPEND(job, values->at, values->count, value);
}

void pd_push_dim(pd_job *job, pd_shape *shape, int64_t dim)
{
    if (shape->rank == PD_MAX_RANK)
        pd_refuse(job, "it needs a tensor with more than the limit of %d dimensions" PD_RAISE_RANK, PD_MAX_RANK);
    shape->dims[shape->rank++] = dim;
}

const char *pd_describe_shape(pd_job *job, pd_shape shape)
{
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = PD_MAX(shape.dims[axis], PD_FREE);
    return pd_format(job, "%s", pd_shape_format(&shape).text);
}

static const char *new_name(pd_builder *builder, const char *what)
{
    return pd_map_unique(builder->job, &builder->names, pd_format(builder->job, "%s/%s", builder->label, what));
}

static int64_t new_symbol(pd_value *size)
{
    pd_values *symbols = &size->builder->symbols;

    pd_push_value(pd_job_of(size), symbols, size);
    return FIRST_SYMBOL - (int64_t)(symbols->count - 1);
}

static pd_value *new_value(pd_builder *builder, const char *name, pd_dtype dtype, pd_shape shape)
{
    pd_slot *slot = PD_NEW(builder->job, pd_slot, .name = name);
    pd_value *value = PD_NEW(builder->job, pd_value, .builder = builder, .slot = slot, .dtype = dtype, .shape = shape);

    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] > INT32_MAX)
            pd_refuse(builder->job, "it needs a dimension of %" PRId64 ", which is too large", shape.dims[axis]);
        if (shape.dims[axis] == PD_FREE) {
            pd_value *size = pd_emit("Shape", PD_INT64, PD_DIMS(1), PD_VALUES(value));
            value->shape.dims[axis] = new_symbol(pd_set_int(pd_set_int(size, "start", axis), "end", axis + 1));
        }
    }
    return value;
}

pd_value *pd_add_input(pd_builder *builder, const char *name, pd_dtype dtype, pd_shape shape)
{
    pd_value *input = new_value(builder, pd_map_unique(builder->job, &builder->names, name), dtype, shape);

    pd_push_value(builder->job, &builder->scope->inputs, input);
    return input;
}

void pd_add_output(pd_value *value, const char *name)
{
    pd_builder *builder = value->builder;

    /* A name that is taken, by an input or another output, needs a node to give it a second one. */
    if (!value->slot->producer || value->slot->is_used || builder->scope->outer)
        value = pd_emit("Identity", value->dtype, value->shape, PD_VALUES(value));
    value->slot->name = pd_map_unique(builder->job, &builder->names, name);
    value->slot->is_used = true;
    pd_push_value(builder->job, &builder->scope->outputs, value);
}

pd_value *pd_constant(pd_builder *builder, pd_dtype dtype, pd_shape shape, const void *data)
{
    pd_value *constant = new_value(builder, new_name(builder, "constant"), dtype, shape);

    constant->data = data;
    return constant;
}

pd_value *pd_integers(pd_builder *builder, size_t count, const int64_t *integers)
{
    return pd_constant(builder, PD_INT64, PD_DIMS(count), pd_copy(builder->job, integers, count * sizeof *integers));
}

static void *converted(pd_job *job, pd_dtype to_type, const void *from, pd_dtype from_type, size_t count)
{
    void *to = pd_alloc(job, count, pd_dtype_size(to_type));
    pd_error cause;

    if (!pd_convert(to, to_type, from, from_type, count, &cause))
        pd_refuse(job, "a constant does not fit its type: %s", cause.message);
    return to;
}

pd_value *pd_numbers(pd_builder *builder, pd_dtype dtype, pd_shape shape, const double *numbers)
{
    return pd_constant(builder, dtype, shape,
                       converted(builder->job, dtype, numbers, PD_FLOAT64, pd_shape_count(&shape)));
}

pd_value *pd_scalar(pd_builder *builder, pd_dtype dtype, double number)
{
    return pd_numbers(builder, dtype, PD_SCALAR_SHAPE, &number);
}

pd_value *pd_filled(pd_builder *builder, pd_dtype dtype, pd_shape shape, double number)
{
    return pd_expand(pd_scalar(builder, dtype, number), shape);
}

double *pd_elements(const pd_value *constant)
{
    if (!constant->data)
        pd_refuse(pd_job_of(constant), "it is given a tensor where only a constant is supported");
    return converted(pd_job_of(constant), PD_FLOAT64, constant->data, constant->dtype,
                     pd_shape_count(&constant->shape));
}

static pd_value *add_result(pd_builder *builder, pd_operation *operation, pd_dtype dtype, pd_shape shape)
{
    const char *name = pd_format(builder->job, "%s:%zu", operation->node->name, operation->outputs.count);
    pd_value *result = new_value(builder, name, dtype, shape);

    result->slot->producer = operation;
    pd_push_value(builder->job, &operation->outputs, result);
    return result;
}

pd_value *pd_emit(const char *op, pd_dtype dtype, pd_shape shape, pd_values inputs)
{
    pd_builder *builder = inputs.at[0]->builder;
    pd_job *job = builder->job;
    pd_operation *operation = PD_NEW(job, pd_operation, .node = PD_MESSAGE(job, node_proto));

    pd_check_nodes(job, ++builder->node_count, "nodes");
    while (!inputs.at[inputs.count - 1])
        inputs.count--;
    operation->inputs = (pd_values){inputs.count, pd_copy(job, inputs.at, inputs.count * sizeof *inputs.at)};
    operation->node->op_type = (char *)op;
    operation->node->name = (char *)new_name(builder, op);
    PD_APPEND(job, builder->scope->operations, builder->scope->operation_count, operation);
    return add_result(builder, operation, dtype, shape);
}

pd_value *pd_emit_next_output(const pd_value *first, pd_dtype dtype, pd_shape shape)
{
    return add_result(first->builder, first->slot->producer, dtype, shape);
}

static Onnx__AttributeProto *add_attribute(pd_value *result, const char *name, Onnx__AttributeProto__AttributeType type)
{
    Onnx__NodeProto *node = result->slot->producer->node;
    Onnx__AttributeProto *attribute = PD_MESSAGE(pd_job_of(result), attribute_proto);

    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = type;
    attribute->has_i = type == ATTRIBUTE_TYPE(INT);
    attribute->has_f = type == ATTRIBUTE_TYPE(FLOAT);
    attribute->has_s = type == ATTRIBUTE_TYPE(STRING);
    PD_APPEND(pd_job_of(result), node->attribute, node->n_attribute, attribute);
    return attribute;
}

pd_value *pd_set_int(pd_value *result, const char *name, int64_t value)
{
    add_attribute(result, name, ATTRIBUTE_TYPE(INT))->i = value;
    return result;
}

pd_value *pd_set_ints(pd_value *result, const char *name, size_t count, const int64_t *values)
{
    Onnx__AttributeProto *attribute = add_attribute(result, name, ATTRIBUTE_TYPE(INTS));

    attribute->n_ints = count;
    attribute->ints = pd_copy(pd_job_of(result), values, count * sizeof *values);
    return result;
}

pd_value *pd_set_float(pd_value *result, const char *name, double value)
{
    add_attribute(result, name, ATTRIBUTE_TYPE(FLOAT))->f = (float)value;
    return result;
}

pd_value *pd_set_floats(pd_value *result, const char *name, size_t count, const float *values)
{
    Onnx__AttributeProto *attribute = add_attribute(result, name, ATTRIBUTE_TYPE(FLOATS));

    attribute->n_floats = count;
    attribute->floats = pd_copy(pd_job_of(result), values, count * sizeof *values);
    return result;
}

static ProtobufCBinaryData as_binary(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

pd_value *pd_set_text(pd_value *result, const char *name, const char *value)
{
    add_attribute(result, name, ATTRIBUTE_TYPE(STRING))->s = as_binary(value);
    return result;
}

pd_value *pd_set_texts(pd_value *result, const char *name, size_t count, const char *const *values)
{
    Onnx__AttributeProto *attribute = add_attribute(result, name, ATTRIBUTE_TYPE(STRINGS));

    for (size_t i = 0; i < count; i++)
        PD_APPEND(pd_job_of(result), attribute->strings, attribute->n_strings, as_binary(values[i]));
    return result;
}

pd_value *pd_shape_value(pd_builder *builder, pd_shape shape)
{
    pd_value *sizes[PD_MAX_RANK];

    if (shape.rank == 0)
        return pd_integers(builder, 0, NULL);
    for (size_t axis = 0; axis < shape.rank; axis++)
        sizes[axis] = shape.dims[axis] <= FIRST_SYMBOL ? builder->symbols.at[FIRST_SYMBOL - shape.dims[axis]]
                                                       : PD_INTEGERS(builder, shape.dims[axis]);
    return pd_concat((pd_values){shape.rank, sizes}, 0);
}

int64_t pd_as_dimension(pd_value *size)
{
    if (size->dtype == PD_FLOAT32 || pd_product(pd_job_of(size), size->shape, 0, size->shape.rank) != 1)
        pd_refuse(pd_job_of(size), "a size must be one whole number");
    if (size->sizes)
        return size->sizes->dims[0];
    if (size->data)
        return (int64_t)fmin(fmax(*pd_elements(size), PD_FREE), INT32_MAX + 1.0);
    return new_symbol(pd_reshape(pd_cast(size, PD_INT64), PD_DIMS(1)));
}

pd_values pd_loop_begin(pd_values initial_states)
{
    pd_builder *builder = initial_states.at[0]->builder;
    pd_values given = {0};

    builder->scope = PD_NEW(builder->job, pd_scope, .outer = builder->scope);
    pd_push_value(builder->job, &given, pd_add_input(builder, new_name(builder, "step"), PD_INT64, PD_SCALAR_SHAPE));
    pd_add_output(pd_add_input(builder, new_name(builder, "going"), PD_BOOL, PD_SCALAR_SHAPE),
                  new_name(builder, "going"));
    for (size_t i = 0; i < initial_states.count; i++) {
        const pd_value *state = initial_states.at[i];
        pd_push_value(builder->job, &given,
                      pd_add_input(builder, new_name(builder, "state"), state->dtype, state->shape));
    }
    return given;
}

pd_values pd_loop_end(int64_t steps, pd_values initial_states, pd_values next_states, pd_value *result)
{
    pd_builder *builder = result->builder;
    pd_scope *body = builder->scope;
    pd_values inputs = {0};
    pd_shape stacked = PD_DIMS(steps);

    for (size_t i = 0; i < next_states.count; i++)
        pd_add_output(next_states.at[i], new_name(builder, "state"));
    pd_add_output(result, new_name(builder, "result"));
    builder->scope = body->outer;

    pd_push_value(builder->job, &inputs, pd_reshape(pd_shape_value(builder, stacked), PD_SCALAR_SHAPE));
    pd_push_value(builder->job, &inputs, pd_scalar(builder, PD_BOOL, true));
    for (size_t i = 0; i < initial_states.count; i++)
        pd_push_value(builder->job, &inputs, initial_states.at[i]);
    pd_value *first = pd_emit("Loop", inputs.at[2]->dtype, inputs.at[2]->shape, inputs);
    for (size_t i = 1; i < initial_states.count; i++)
        pd_emit_next_output(first, initial_states.at[i]->dtype, initial_states.at[i]->shape);
    for (size_t axis = 0; axis < result->shape.rank; axis++) /* the body's own symbols mean nothing out here */
        pd_push_dim(builder->job, &stacked,
                    axis == 0 ? result->shape.dims[0] : PD_MAX(result->shape.dims[axis], PD_FREE));
    pd_emit_next_output(first, result->dtype, stacked);

    add_attribute(first, "body", ATTRIBUTE_TYPE(GRAPH));
    first->slot->producer->body = body;
    return first->slot->producer->outputs;
}
