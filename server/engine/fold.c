/* Computes constants while compiling, with the operators' own run functions. */
#include "common/clock.h"
#include "engine/graph.h"

bool pd_prepare(pd_node *node)
{
    if (node->op->prepare && !node->op->prepare(node))
        return pd_refuse(node, "it is not valid");
    return !node->graph->compiler->failed;
}

/* Gives the outputs their places in one block, and returns its size. */
static size_t place_outputs(const pd_node *node, pd_operand outputs[])
{
    size_t size = 0;

    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->producer == node) {
            outputs[i] = (pd_operand){.offset = size, .stride = pd_value_size(node->outputs[i])};
            size += pd_round_up(outputs[i].stride, PD_CACHE_LINE);
        }
    }
    return size;
}

static bool run_once(pd_node *node, pd_operand inputs[], pd_operand outputs[])
{
    pd_compiler *compiler = node->graph->compiler;
    pd_step step = {node->run, node->params, inputs, outputs, node->input_count, node->output_count};
    pd_frame frame = {.samples = 1, .ns_to_pause = INT64_MAX, .run = &(pd_run){0}, .err = compiler->err};

    for (size_t i = 0; i < node->input_count; i++)
        inputs[i].constant = node->inputs[i] ? node->inputs[i]->data : NULL;
    frame.scratch = pd_compile_memory(node, pd_round_up(node->scratch_size, PD_CACHE_LINE), 1);
    frame.tensors = pd_compile_memory(node, place_outputs(node, outputs), 1);
    if (!frame.tensors)
        return false;
    if (!step.run(&step, &frame)) {
        compiler->err->code = PD_BAD_MODEL;
        compiler->failed = true;
        return false;
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (outputs[i].stride)
            node->outputs[i]->data = pd_out(&step, &frame, i, 0);
    return true;
}

/* Goes by the estimate, since a step cannot be stopped, and so that a busy machine refuses no more than an idle one. */
static bool charge_time(pd_node *node)
{
    pd_compiler *compiler = node->graph->compiler;
    const uint64_t limit = compiler->network->options.folding_limit_ms * PD_MILLISECOND, cost = pd_sample_ns(node);

    if (cost > limit - compiler->folding_ns)
        return pd_refuse(
            node,
            "computing the model's constants would take over %g s; store them as weights, or raise max_constants_ms",
            (double)limit / PD_SECOND);
    compiler->folding_ns += cost;
    return true;
}

bool pd_fold(pd_node *node)
{
    if (node->is_view) {
        node->outputs[0]->data = node->inputs[0]->data;
        node->outputs[0]->is_lasting = node->inputs[0]->is_lasting;
        return true;
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->producer == node)
            node->outputs[i]->uses = node->wanted[i];

    pd_operand *operands = pd_compile_memory(node, node->input_count + node->output_count, sizeof *operands);
    return operands && pd_prepare(node) && charge_time(node) && run_once(node, operands, operands + node->input_count);
}
