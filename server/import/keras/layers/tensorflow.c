/* Keras 2's wrappers round the TensorFlow functions that were applied to its tensors. */
#include <stdlib.h>

#include "import/keras/call.h"

static pd_value *call_function(pd_call *call, const char *name, const char *shown)
{
    call->type = pd_find_function(name);
    call->config = pd_none();
    if (!call->type)
        pd_refuse(call->job, "the function %s is not supported; " PD_EXPORT_ADVICE, shown);
    return call->type->convert(call);
}

static pd_value *convert_op_lambda(pd_call *call)
{
    static const char *const namespaces[] = {"compat.v1.", "__operators__.", "math.", "nn.", "linalg.", "dtypes."};
    const char *function = pd_as_text(pd_get(call->config, "function"), ""), *name = function;

    for (size_t i = 0; i < PD_COUNT(namespaces); i++)
        if (pd_starts_with(name, namespaces[i]))
            name += strlen(namespaces[i]);
    /* These mean something else than their namesakes in the table. */
    if (pd_is_among(function, "compat.v1.where|linalg.normalize|compat.v1.image.resize"))
        name = function;
    return call_function(call, name, pd_format(call->job, "tf.%s", function));
}

/* Protobuf's JSON has {"i": "3"}, {"b": true}, {"list": {"i": [...]}} and the like. */
static pd_item read_attribute(pd_job *job, const pd_item *attribute, bool is_integer)
{
    const pd_item *integers = pd_get(attribute, "i");
    pd_item list = {PD_ITEM_LIST, job};

    if (attribute->kind == PD_ITEM_DICT)
        return read_attribute(job, pd_is_none(integers) ? pd_get(attribute, "b|f|s|type|list") : integers,
                              !pd_is_none(integers));
    if (attribute->kind == PD_ITEM_TEXT && is_integer)
        return pd_number_item(job, PD_ITEM_INT, strtod(attribute->text, NULL));
    for (size_t i = 0; i < attribute->count; i++)
        pd_push_item(job, &list, read_attribute(job, &attribute->items[i], is_integer));
    return attribute->kind == PD_ITEM_LIST ? list : *attribute;
}

/* Constants are keyed by their position, and the tensors fill the gaps. */
static pd_item read_operands(pd_call *call)
{
    const pd_item *constants = pd_get(call->config, "constants");
    const pd_values tensors = pd_inputs(call);
    pd_item operands = {PD_ITEM_LIST, call->job, "operands"};

    for (size_t position = 0, used = 0; position < tensors.count + constants->count; position++) {
        const pd_item *constant = pd_get(constants, pd_format(call->job, "%zu", position));

        if (pd_is_none(constant) && used == tensors.count)
            pd_refuse(call->job, "its operand %zu is missing", position);
        pd_push_item(call->job, &operands, pd_is_none(constant) ? pd_tensor_item(tensors.at[used++]) : *constant);
    }
    return operands;
}

/* These operations take a list, as operands of their own; ConcatV2 has its axis after them. */
static pd_item gather_list(pd_job *job, const char *op, pd_item operands)
{
    pd_item arguments = {PD_ITEM_LIST, job};
    const bool has_axis = pd_same(op, "ConcatV2") && operands.count > 0;

    if (!has_axis && !pd_is_among(op, "Pack|AddN"))
        return operands;
    operands.count -= has_axis;
    pd_push_item(job, &arguments, operands);
    if (has_axis)
        pd_push_item(job, &arguments, operands.items[operands.count]);
    return arguments;
}

/* TensorFlow 2.0 to 2.3 record the graph operation itself. */
static pd_value *convert_op_layer(pd_call *call)
{
    const pd_item *node = pd_get(call->config, "node_def"), *attributes = pd_get(node, "attr");
    const char *op = pd_as_text(pd_get(node, "op"), "");

    call->arguments = gather_list(call->job, op, read_operands(call));
    for (size_t i = 0; attributes->kind == PD_ITEM_DICT && i < attributes->count; i++) {
        const char *key = attributes->items[i].key;
        const bool only_describes =
            pd_is_among(key, "N|Index|SrcT|Truncate|out_type|num") || *key == 'T' || *key == '_';

        if (!only_describes)
            pd_put_item(call->job, &call->keywords, key, read_attribute(call->job, &attributes->items[i], false));
    }
    return call_function(call, pd_snake_case(call->job, op), op);
}

const pd_layer_type pd_tensorflow_layers[] = {
    {"TFOpLambda", convert_op_lambda},
    {"SlicingOpLambda", convert_op_lambda},
    {"TensorFlowOpLayer", convert_op_layer},
    {0},
};
