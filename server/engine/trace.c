#include "engine/trace.h"

#include "engine/op_table.h"

static pd_node *begin_node(pd_graph *graph, const pd_node *like, const pd_binding inputs[], size_t input_count,
                           size_t output_count)
{
    pd_value **values = pd_compiler_scratch(graph->compiler, input_count, sizeof *values);

    if (!values)
        return NULL;
    for (size_t i = 0; i < input_count; i++)
        values[i] = inputs[i].value;

    pd_node *node = pd_node_create(graph, like, values, input_count, output_count);
    return node && pd_proof_begin(node, inputs, input_count) ? node : NULL;
}

static pd_binding result_of(pd_node *node, size_t output)
{
    return (pd_binding){node->outputs[output], pd_proof_result(node, output)};
}

pd_binding pd_trace_op(pd_node *origin, const char *op, pd_attributes attributes, const pd_binding inputs[],
                       size_t input_count)
{
    pd_node like = {pd_op_find(op), origin->name, PD_NEWEST_OPSET, attributes, .origin_op = origin->origin_op};
    pd_node *node = begin_node(origin->graph, &like, inputs, input_count, 1);

    return node && pd_graph_add(node) ? result_of(node, 0) : (pd_binding){0};
}

static bool trace_node(pd_graph *graph, const pd_source_node *source)
{
    pd_compiler *compiler = graph->compiler;
    pd_node like = {source->op, source->name, source->opset, source->attributes, .origin_op = source->op->name};
    pd_binding *inputs = pd_compiler_scratch(compiler, source->inputs.count, sizeof *inputs);

    for (size_t i = 0; inputs && i < source->inputs.count; i++)
        if (source->inputs.at[i] != PD_NO_SLOT)
            inputs[i] = compiler->slots[source->inputs.at[i]];

    pd_node *node = inputs ? begin_node(graph, &like, inputs, source->inputs.count, source->outputs.count) : NULL;
    if (!node)
        return false;
    for (size_t i = 1; i < source->outputs.count; i++)
        node->wanted[i] = source->outputs.at[i] != PD_NO_SLOT;
    node->wanted[0] = source->outputs.count == 1 || source->outputs.at[0] != PD_NO_SLOT;
    if (!pd_graph_add(node))
        return false;
    for (size_t i = 0; i < source->outputs.count; i++)
        if (source->outputs.at[i] != PD_NO_SLOT)
            compiler->slots[source->outputs.at[i]] = result_of(node, i);
    return !compiler->failed;
}

bool pd_trace(pd_graph *graph, const pd_source_graph *source, const pd_binding inputs[], pd_binding outputs[])
{
    pd_compiler *compiler = graph->compiler;

    for (size_t i = 0; i < source->inputs.count; i++)
        compiler->slots[source->inputs.at[i]] = inputs[i];
    for (size_t i = 0; i < source->weight_count; i++)
        compiler->slots[source->weights[i].slot] = (pd_binding){pd_value_of_weight(compiler, &source->weights[i])};
    for (size_t i = 0; i < source->node_count && !compiler->failed; i++) {
        if (!trace_node(graph, &source->nodes[i])) {
            pd_error_prefix(compiler->err, "%s node \"%s\"", source->nodes[i].op->name, source->nodes[i].name);
            return false;
        }
    }
    for (size_t i = 0; i < source->outputs.count; i++)
        outputs[i] = compiler->slots[source->outputs.at[i]];
    return !compiler->failed;
}
