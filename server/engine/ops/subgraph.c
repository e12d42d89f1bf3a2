#include "engine/ops/subgraph.h"

#include <string.h>

bool pd_require_ports(pd_node *node, const pd_source_graph *source, size_t input_count, size_t output_count)
{
    if (source && (source->inputs.count != input_count || source->outputs.count != output_count))
        return pd_refuse(node, "its subgraph has %zu inputs and %zu outputs, expected %zu and %zu",
                         source->inputs.count, source->outputs.count, input_count, output_count);
    return source != NULL;
}

static pd_value *add_input(pd_graph *graph, const pd_value *like)
{
    pd_value *input = pd_graph_input(graph, graph->inputs.count, like->dtype, &like->shape);

    graph->inputs.at[graph->inputs.count++] = input;
    return input;
}

/* Stands an input of the subgraph in for each captured value that is no constant, and saves what was there. */
static bool capture(pd_subgraph *subgraph, pd_node *node, pd_graph *graph, pd_slots slots, pd_binding saved[])
{
    pd_value **operands = pd_compile_memory(node, node->input_count + slots.count, sizeof *operands);

    if (!operands)
        return false;
    node->inputs = memcpy(operands, node->inputs, node->input_count * sizeof *operands);
    subgraph->first_capture = graph->inputs.count;
    subgraph->first_operand = node->input_count;
    for (size_t i = 0; i < slots.count; i++) {
        pd_binding *slot = &graph->compiler->slots[slots.at[i]];

        saved[i] = *slot;
        if (!slot->value->data) {
            node->inputs[node->input_count++] = slot->value;
            *slot = (pd_binding){add_input(graph, slot->value)};
        }
    }
    subgraph->capture_count = node->input_count - subgraph->first_operand;
    return true;
}

static bool trace(pd_subgraph *subgraph, pd_node *node, pd_graph *graph, const pd_source_graph *source,
                  const pd_binding inputs[])
{
    pd_binding *saved = pd_compile_memory(node, source->captures.count, sizeof *saved);
    pd_binding *outputs = pd_compile_memory(node, source->outputs.count, sizeof *outputs);

    if (!outputs || !capture(subgraph, node, graph, source->captures, saved))
        return false;

    bool ok = pd_trace(graph, source, inputs, outputs);
    for (size_t i = 0; i < source->captures.count; i++)
        graph->compiler->slots[source->captures.at[i]] = saved[i];
    for (size_t i = 0; i < source->outputs.count; i++)
        graph->outputs.at[i] = outputs[i].value;
    return ok;
}

bool pd_subgraph_compile(pd_subgraph *subgraph, pd_node *node, const pd_source_graph *source, pd_value *const inputs[],
                         pd_value *const fixed[], pd_value *outputs[])
{
    pd_graph *graph = pd_compile_memory(node, 1, sizeof *graph);
    pd_value **values = pd_compile_memory(node, source->inputs.count + source->captures.count, sizeof *values);
    pd_binding *bindings = pd_compile_memory(node, source->inputs.count, sizeof *bindings);

    if (!bindings)
        return false;
    *graph = (pd_graph){node->graph->compiler, {values}, {outputs, source->outputs.count}};
    for (size_t i = 0; i < source->inputs.count; i++) {
        pd_value *input = add_input(graph, inputs[i]);
        bindings[i].value = fixed[i] ? fixed[i] : input;
    }

    bool ok = trace(subgraph, node, graph, source, bindings) && pd_program_build(&subgraph->program, graph, true);
    pd_graph_free(graph);
    node->scratch_size = PD_MAX(node->scratch_size, subgraph->program.scratch_size + subgraph->program.sample_size);
    node->sample_ns = PD_MAX(node->sample_ns, subgraph->program.fixed_ns + subgraph->program.sample_ns);
    return ok;
}

pd_frame pd_subgraph_enter(const pd_subgraph *subgraph, const pd_step *step, const pd_frame *outer, size_t sample)
{
    pd_frame inner = *outer;

    inner.tensors = (uint8_t *)outer->scratch + subgraph->program.scratch_size;
    inner.samples = 1;
    inner.draws = outer->draws ? outer->draws + sample : NULL;
    for (size_t i = 0; i < subgraph->capture_count; i++) {
        size_t operand = subgraph->first_operand + i;

        memcpy(pd_subgraph_input(subgraph, &inner, subgraph->first_capture + i), pd_in(step, outer, operand, sample),
               step->inputs[operand].stride);
    }
    return inner;
}

bool pd_subgraph_run(const pd_subgraph *subgraph, pd_frame *inner, pd_frame *outer)
{
    inner->ns_to_pause = outer->ns_to_pause;

    bool ok = pd_program_run(&subgraph->program, 0, subgraph->program.step_count, inner);
    outer->ns_to_pause = inner->ns_to_pause;
    return ok;
}
