#include "engine/program.h"

#include <string.h>
#include <utlist.h>

#include "engine/passes.h"
#include "engine/space.h"

/* For guessing a step's cost: one core with AVX2, on data in its cache. */
enum { FLOPS_PER_NS = 48, BYTES_PER_NS = 32, STEP_NS = 5 };

typedef struct {
    pd_compiler *compiler;
    pd_program *program;
    pd_space space;
} builder;

static void *allocate(builder *b, size_t count, size_t size)
{
    return pd_compiler_allocate(b->compiler, b->compiler->plan_memory, count, size);
}

static bool place(builder *b, pd_value *value)
{
    if (value->data)
        return true;
    value->buffer = pd_compiler_scratch(b->compiler, 1, sizeof *value->buffer);
    if (!value->buffer)
        return false;
    value->buffer->size = pd_round_up(pd_value_size(value), PD_CACHE_LINE);
    value->buffer->readers = value->uses;
    pd_space_take(&b->space, value->buffer);
    return true;
}

static void release_if_unread(builder *b, const pd_value *value)
{
    if (value && value->buffer && value->buffer->readers == 0)
        pd_space_give_back(&b->space, value->buffer);
}

static void finish_reading(builder *b, const pd_value *value)
{
    if (value && value->buffer) {
        value->buffer->readers--;
        release_if_unread(b, value);
    }
}

static pd_operand operand_of(builder *b, pd_value *value)
{
    if (!value->data)
        return (pd_operand){.offset = value->buffer->offset, .stride = pd_value_size(value)};

    void *copy = value->is_lasting ? NULL : allocate(b, value->count, pd_dtype_size(value->dtype));
    if (copy) {
        value->data = memcpy(copy, value->data, pd_value_size(value));
        value->is_lasting = true;
    }
    return (pd_operand){.constant = value->data};
}

static const pd_operand *operands_of(builder *b, pd_value *const values[], size_t count)
{
    pd_operand *operands = allocate(b, count, sizeof *operands);

    for (size_t i = 0; operands && i < count; i++)
        if (values[i])
            operands[i] = operand_of(b, values[i]);
    return operands;
}

static size_t bytes_of(pd_value *const values[], size_t count)
{
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += values[i] && !values[i]->data ? pd_value_size(values[i]) : 0;
    return bytes;
}

uint64_t pd_sample_ns(const pd_node *node)
{
    size_t bytes = bytes_of(node->inputs, node->input_count) + bytes_of(node->outputs, node->output_count);

    return node->sample_ns ? node->sample_ns : 1 + node->flops / FLOPS_PER_NS + bytes / BYTES_PER_NS;
}

static pd_step_info describe(const pd_node *node)
{
    pd_step_info info = {
        .name = node->name,
        .op = node->origin_op,
        .kernel = node->kernel ? node->kernel : node->op->name,
        .flops = node->flops,
        .fixed_ns = STEP_NS + node->fixed_ns,
        .sample_ns = pd_sample_ns(node),
    };

    for (size_t i = node->output_count; i-- > 0;)
        if (node->outputs[i])
            info.shape = node->outputs[i]->shape;
    return info;
}

static bool make_step(builder *b, pd_node *node, pd_step *step, pd_step_info *info)
{
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->producer != node)
            node->outputs[i] = NULL; /* lowered */
        if (node->outputs[i] && !place(b, node->outputs[i]))
            return false;
    }
    *step = (pd_step){node->run, node->params, .input_count = node->input_count, .output_count = node->output_count};
    step->inputs = operands_of(b, node->inputs, node->input_count);
    step->outputs = operands_of(b, node->outputs, node->output_count);
    for (size_t i = 0; i < node->input_count; i++)
        finish_reading(b, node->inputs[i]);
    for (size_t i = 0; i < node->output_count; i++)
        release_if_unread(b, node->outputs[i]);

    *info = describe(node);
    b->program->fixed_ns += info->fixed_ns;
    b->program->sample_ns += info->sample_ns;
    b->program->scratch_size = PD_MAX(b->program->scratch_size, pd_round_up(node->scratch_size, PD_CACHE_LINE));
    b->compiler->is_random |= (node->op->flags & PD_OP_RANDOM) != 0;
    return !b->compiler->failed;
}

/* The view's readers take its place among those of the buffer. */
static void make_view(const pd_node *node)
{
    pd_value *view = node->outputs[0];

    view->buffer = node->inputs[0]->buffer;
    view->buffer->readers += view->uses - 1;
}

static bool make_steps(builder *b, pd_graph *graph)
{
    pd_program *program = b->program;
    pd_step *step = allocate(b, program->step_count, sizeof *step);
    pd_step_info *info = allocate(b, program->step_count, sizeof *info);

    program->steps = step;
    program->infos = info;
    for (pd_node *node = graph->nodes; info && node; node = node->next) {
        if (node->is_view)
            make_view(node);
        else if (!make_step(b, node, step++, info++))
            return false;
    }
    return info != NULL;
}

static bool place_inputs(builder *b, pd_graph *graph, bool keeps_inputs)
{
    for (size_t i = 0; i < graph->inputs.count; i++) {
        graph->inputs.at[i]->uses += keeps_inputs;
        if (!place(b, graph->inputs.at[i]))
            return false;
    }
    b->program->inputs = operands_of(b, graph->inputs.at, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        release_if_unread(b, graph->inputs.at[i]);
    return !b->compiler->failed;
}

static bool prepare_steps(pd_program *program, pd_graph *graph)
{
    for (pd_node *node = graph->nodes; node; node = node->next) {
        if (node->is_view)
            continue;
        program->step_count++;
        if (!pd_prepare(node)) {
            pd_error_prefix(graph->compiler->err, "%s node \"%s\"", node->origin_op, node->name);
            return false;
        }
    }
    return true;
}

static bool check_memory(const pd_program *program, pd_compiler *compiler)
{
    size_t limit = compiler->network->options.memory_limit, size = program->scratch_size + program->sample_size;

    if (limit && size > limit)
        compiler->failed =
            !pd_fail(compiler->err, PD_BAD_MODEL, "its tensors take %zu MiB, past the memory limit of %zu MiB",
                     pd_divide_up(size, PD_MIB), limit / PD_MIB);
    return !compiler->failed;
}

bool pd_program_build(pd_program *program, pd_graph *graph, bool keeps_inputs)
{
    builder b = {graph->compiler, program};

    *program = (pd_program){0};
    pd_drop_dead_nodes(graph);
    pd_fuse(graph);
    if (b.compiler->failed)
        return false;
    pd_drop_dead_nodes(graph);
    if (!prepare_steps(program, graph) || !place_inputs(&b, graph, keeps_inputs) || !make_steps(&b, graph))
        return false;
    program->outputs = operands_of(&b, graph->outputs.at, graph->outputs.count);
    program->sample_size = b.space.size;
    return !b.compiler->failed && check_memory(program, b.compiler);
}
