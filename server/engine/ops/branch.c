/* If. A condition that follows from constants and shapes picks its branch while compiling. */
#include <string.h>

#include "engine/ops/subgraph.h"

static const char *const branch_names[] = {[false] = "else_branch", [true] = "then_branch"};

static bool inline_branch(pd_node *node, const pd_source_graph *branch)
{
    pd_binding *outputs = pd_compile_memory(node, node->output_count, sizeof *outputs);
    pd_rows condition = pd_input_rows(node, 0);

    if (!outputs || !pd_trace(node->graph, branch, NULL, outputs))
        return false;
    for (size_t i = 0; i < node->output_count; i++) {
        pd_set_output(node, i, outputs[i].value);
        pd_proof_settle(node, i, pd_rows_are_invariant(condition) ? outputs[i].rows : pd_rows_mixed(node));
    }
    return true;
}

typedef struct {
    pd_subgraph subgraph;
    const char *refusal; /* if it does not compile for these shapes */
} branch_params;

static bool run_if(const pd_step *step, pd_frame *frame)
{
    const branch_params *branches = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        bool condition = *(const uint8_t *)pd_in(step, frame, 0, sample);
        const pd_subgraph *branch = &branches[condition].subgraph;

        if (branches[condition].refusal)
            return pd_fail(frame->err, PD_BAD_INPUT, "the request takes its %s, which its shapes do not suit: %s",
                           branch_names[condition], branches[condition].refusal);

        pd_frame inner = pd_subgraph_enter(branch, step, frame, sample);
        if (!pd_subgraph_run(branch, &inner, frame))
            return false;
        for (size_t i = 0; i < step->output_count; i++)
            memcpy(pd_out(step, frame, i, sample), pd_subgraph_output(branch, &inner, i), step->outputs[i].stride);
    }
    return true;
}

/* Where requests choose their shapes, each branch may be meant for shapes of its own, such as one sampling rate's. */
static bool defer_refusal(pd_node *node, branch_params *branch)
{
    pd_compiler *compiler = node->graph->compiler;
    pd_shape shapes[PD_MAX_PORTS];

    if (compiler->err->code != PD_BAD_MODEL || pd_network_sample_shapes(compiler->network, shapes))
        return false;
    branch->refusal = pd_arena_printf(node->memory, compiler->err, "%s", compiler->err->message);
    compiler->failed = !branch->refusal;
    return !compiler->failed;
}

static bool define_outputs(pd_node *node, pd_value *const if_true[], pd_value *const if_false[])
{
    for (size_t i = 0; i < node->output_count; i++) {
        const pd_value *a = if_true[i], *b = if_false[i];

        if (!pd_is_alike(a, b))
            return pd_refuse(node,
                             "its output %zu is %s %s or %s %s, depending on a request's data; make the branches agree",
                             i, pd_dtype_name(a->dtype), pd_shape_format(&a->shape).text, pd_dtype_name(b->dtype),
                             pd_shape_format(&b->shape).text);
        pd_output(node, i, a->dtype, &a->shape);
        pd_proof_settle(node, i, pd_rows_mixed(node));
    }
    return true;
}

static bool define_step(pd_node *node, const pd_source_graph *const sources[2])
{
    branch_params *branches = pd_params(node, 2 * sizeof *branches);
    pd_value **outputs[2];

    for (size_t i = 0; i < 2; i++) {
        outputs[i] = pd_compile_memory(node, node->output_count, sizeof *outputs[i]);
        if (!outputs[i])
            return false;
        if (!pd_subgraph_compile(&branches[i].subgraph, node, sources[i], NULL, NULL, outputs[i]) &&
            (branches[false].refusal || !defer_refusal(node, &branches[i])))
            return false;
    }
    node->run = run_if;
    return define_outputs(node, outputs[!branches[true].refusal], outputs[branches[false].refusal != NULL]);
}

static bool compile_if(pd_node *node)
{
    const pd_value *condition = node->inputs[0];
    const pd_source_graph *branches[2];

    for (size_t i = 0; i < 2; i++) {
        branches[i] = pd_attribute_graph(node, branch_names[i]);
        if (!pd_require_ports(node, branches[i], 0, node->output_count))
            return false;
    }
    if (!pd_require_type(node, 0, PD_BOOL))
        return false;
    if (condition->count != 1)
        return pd_refuse(node, "its condition has %zu elements, expected one", condition->count);
    return condition->data ? inline_branch(node, branches[*(const bool *)condition->data])
                           : define_step(node, branches);
}

const pd_op pd_branch_ops[] = {
    {"If", 1, 1, PD_VARIADIC, compile_if, .flags = PD_OP_NEVER_FOLDS,
     .note = "If the condition depends on a request's data, the branches must give the same shapes."},
    {0},
};
