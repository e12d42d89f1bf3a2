/* Reads what a node knows at compile time: its attributes and its constant inputs. */
#include <string.h>

#include "engine/graph.h"

static const pd_attribute *find(const pd_node *node, const char *name)
{
    for (size_t i = 0; i < node->attributes.count; i++)
        if (strcmp(node->attributes.at[i].name, name) == 0)
            return &node->attributes.at[i];
    return NULL;
}

static const pd_attribute *find_typed(pd_node *node, const char *name, pd_attribute_type type)
{
    static const char *const type_names[] = {"an integer",       "a float",           "a string", "a list of integers",
                                             "a list of floats", "a list of strings", "a tensor", "a graph"};
    const pd_attribute *attribute = find(node, name);

    if (!attribute || attribute->type == type)
        return attribute;
    pd_refuse(node, "its attribute \"%s\" is %s, expected %s", name, type_names[attribute->type], type_names[type]);
    return NULL;
}

bool pd_has_attribute(const pd_node *node, const char *name)
{
    return find(node, name) != NULL;
}

int64_t pd_attribute_int(pd_node *node, const char *name, int64_t fallback)
{
    const pd_attribute *attribute = find_typed(node, name, PD_ATTRIBUTE_INT);

    return attribute ? attribute->integer : fallback;
}

float pd_attribute_float(pd_node *node, const char *name, float fallback)
{
    const pd_attribute *attribute = find_typed(node, name, PD_ATTRIBUTE_FLOAT);

    return attribute ? attribute->real : fallback;
}

const char *pd_attribute_string(pd_node *node, const char *name, const char *fallback)
{
    const pd_attribute *attribute = find_typed(node, name, PD_ATTRIBUTE_STRING);

    return attribute ? attribute->string : fallback;
}

pd_ints pd_attribute_ints(pd_node *node, const char *name)
{
    const pd_attribute *attribute = find_typed(node, name, PD_ATTRIBUTE_INTS);

    return attribute ? attribute->ints : (pd_ints){0};
}

pd_floats pd_attribute_floats(pd_node *node, const char *name)
{
    const pd_attribute *attribute = find_typed(node, name, PD_ATTRIBUTE_FLOATS);

    return attribute ? attribute->floats : (pd_floats){0};
}

pd_strings pd_attribute_strings(pd_node *node, const char *name)
{
    const pd_attribute *attribute = find_typed(node, name, PD_ATTRIBUTE_STRINGS);

    return attribute ? attribute->strings : (pd_strings){0};
}

pd_value *pd_attribute_tensor(pd_node *node, const char *name)
{
    const pd_attribute *attribute = find_typed(node, name, PD_ATTRIBUTE_TENSOR);

    return attribute ? pd_value_of_weight(node->graph->compiler, attribute->tensor) : NULL;
}

const pd_source_graph *pd_attribute_graph(pd_node *node, const char *name)
{
    const pd_attribute *attribute = find_typed(node, name, PD_ATTRIBUTE_GRAPH);

    if (!attribute)
        pd_refuse(node, "its attribute \"%s\" is missing", name);
    return attribute ? attribute->graph : NULL;
}

size_t pd_attribute_choice(pd_node *node, const char *name, const char *const choices[])
{
    const char *text = pd_attribute_string(node, name, choices[0]);
    pd_compiler *compiler = node->graph->compiler;

    for (size_t i = 0; choices[i]; i++)
        if (strcmp(text, choices[i]) == 0)
            return i;
    if (!compiler->failed) {
        pd_refuse(node, "its %s is \"%s\", expected", name, text);
        for (size_t i = 0; choices[i]; i++)
            pd_error_append(compiler->err, "%s \"%s\"", i == 0 ? "" : choices[i + 1] ? "," : " or", choices[i]);
    }
    return 0;
}

bool pd_compute_type(pd_node *node, int64_t onnx_type, pd_dtype *dtype)
{
    pd_compiler *compiler = node->graph->compiler;

    compiler->failed = compiler->failed || !pd_check_onnx_type(onnx_type, compiler->err);
    *dtype = compiler->failed ? PD_FLOAT32 : pd_held_type((pd_dtype)onnx_type);
    return !compiler->failed;
}

static bool read_input(pd_node *node, size_t input, pd_dtype dtype, const void **data, size_t *count)
{
    *data = NULL;
    *count = 0;
    if (input >= node->input_count || !node->inputs[input])
        return true;

    const pd_value *value = pd_require_constant(node, input) ? pd_cast(node, node->inputs[input], dtype) : NULL;
    if (!value)
        return false;
    *data = value->data;
    *count = value->count;
    return true;
}

bool pd_input_ints(pd_node *node, size_t input, pd_ints *ints)
{
    const void *data;
    bool ok = read_input(node, input, PD_INT64, &data, &ints->count);

    ints->at = data;
    return ok;
}

bool pd_input_floats(pd_node *node, size_t input, pd_floats *floats)
{
    const void *data;
    bool ok = read_input(node, input, PD_FLOAT32, &data, &floats->count);

    floats->at = data;
    return ok;
}

bool pd_input_or_attribute_ints(pd_node *node, size_t input, const char *name, pd_ints *ints)
{
    if (!pd_has_attribute(node, name))
        return pd_input_ints(node, input, ints);
    *ints = pd_attribute_ints(node, name);
    return !node->graph->compiler->failed;
}
