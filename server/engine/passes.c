#include "engine/passes.h"

#include <utlist.h>

void pd_rewrite(pd_node *node)
{
    pd_value *better = pd_pass_transposes(node);

    if (!better)
        better = pd_match_pattern(node);
    if (better)
        node->outputs[0] = better;
}

static void clear_uses(pd_value *const values[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i])
            values[i]->uses = 0;
}

static void add_uses(pd_value *const values[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i])
            values[i]->uses++;
}

static bool is_needed(const pd_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->producer == node && node->outputs[i]->uses)
            return true;
    return false;
}

void pd_drop_dead_nodes(pd_graph *graph)
{
    pd_node *node, *needed = NULL;

    clear_uses(graph->inputs.at, graph->inputs.count);
    DL_FOREACH (graph->nodes, node)
        clear_uses(node->outputs, node->output_count);
    add_uses(graph->outputs.at, graph->outputs.count);
    for (pd_node *earlier, *first = graph->nodes, *last = first ? first->prev : NULL; last; last = earlier) {
        earlier = last == first ? NULL : last->prev;
        if (is_needed(last)) {
            add_uses(last->inputs, last->input_count);
            DL_PREPEND(needed, last);
        }
    }
    graph->nodes = needed;
}
