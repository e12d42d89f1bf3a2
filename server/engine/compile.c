/* Turns a network and a request's shapes into a plan: for one row if it may, else for the whole request. */
#include <stdlib.h>

#include "engine/plan_private.h"
#include "engine/trace.h"

/* Operators lower into far fewer, so that only unrolled loops reach the limit on nodes. */
enum { NODES_PER_SOURCE_NODE = 256 };

/* One attempt at a plan. */
typedef struct {
    pd_plan *plan;
    pd_compiler compiler;
    pd_graph graph;
    pd_binding outputs[PD_MAX_PORTS];
    pd_error why_whole; /* its code is PD_OK while rows may be split */
} attempt;

static bool declares_one_row(const pd_port *port)
{
    return port->shape.rank && port->shape.dims[0] == 1;
}

static bool is_batch_fixed(const pd_signature *signature)
{
    for (size_t i = 0; i < signature->input_count; i++)
        if (!declares_one_row(&signature->inputs[i]))
            return false;
    return true;
}

static bool inputs_have_rows(const pd_signature *signature, const pd_shape shapes[], pd_error *why_not)
{
    if (signature->input_count == 0)
        return pd_fail(why_not, PD_BAD_INPUT, "the model has no inputs");
    for (size_t i = 0; i < signature->input_count; i++) {
        const pd_port *port = &signature->inputs[i];

        if (shapes[i].rank == 0 || !(port->any_rank || declares_one_row(port) || port->shape.dims[0] == PD_FREE))
            return pd_fail(why_not, PD_BAD_INPUT, "input \"%s\" has no batch axis", port->name);
        if (shapes[i].dims[0] != shapes[0].dims[0])
            return pd_fail(why_not, PD_BAD_INPUT, "input \"%s\" has %lld rows and input \"%s\" has %lld",
                           signature->inputs[0].name, (long long)shapes[0].dims[0], port->name,
                           (long long)shapes[i].dims[0]);
    }
    return true;
}

static bool output_has_rows(const pd_port *port, const pd_binding *output, bool is_assumed, pd_error *why_not)
{
    const pd_rows *rows = &output->rows;
    const pd_shape *shape = &output->value->shape;

    if (output->value->data && (pd_rows_are_invariant(*rows) || is_assumed))
        return true;
    if (rows->kind == PD_ROWS_MIXED && !is_assumed)
        return pd_fail(why_not, PD_BAD_INPUT, "%s node \"%s\" may mix rows", rows->culprit->origin_op,
                       rows->culprit->name);

    /* What is neither constant nor rows is a draw in a model whose batch is fixed. */
    bool is_first = rows->kind == PD_ROWS_AXIS ? rows->axis == 0 && (!rows->run || (int64_t)rows->run == shape->dims[0])
                                               : !output->value->data && shape->dims[0] == 1;
    if (shape->rank == 0 || !(is_first || is_assumed))
        return pd_fail(why_not, PD_BAD_INPUT, "the first axis of output \"%s\" does not count rows", port->name);
    return true;
}

static bool bind_inputs(attempt *a, const pd_shape shapes[], pd_binding inputs[])
{
    const pd_signature *signature = &a->compiler.network->signature;
    bool has_rows = a->why_whole.code == PD_OK;

    a->graph.inputs = (pd_values){pd_compiler_scratch(&a->compiler, PD_MAX_PORTS, sizeof(pd_value *))};
    for (size_t i = 0; a->graph.inputs.at && i < signature->input_count; i++) {
        pd_shape shape = shapes[i];

        if (has_rows)
            shape.dims[0] = 1;
        inputs[i] = (pd_binding){pd_graph_input(&a->graph, i, pd_held_type(signature->inputs[i].dtype), &shape)};
        if (has_rows)
            inputs[i].rows = (pd_rows){PD_ROWS_AXIS, .run = 1};
        a->graph.inputs.at[a->graph.inputs.count++] = inputs[i].value;
    }
    return !a->compiler.failed;
}

/* Traces one row, unless a->why_whole is set, and sets it if the proof fails. */
static bool trace(attempt *a, pd_network *network, const pd_shape shapes[], pd_error *err)
{
    const pd_signature *signature = &network->signature;
    pd_binding inputs[PD_MAX_PORTS];

    a->plan = calloc(1, sizeof *a->plan);
    if (!a->plan)
        return pd_fail_memory(err);
    a->plan->memory.limit = network->options.memory_limit;
    a->compiler = (pd_compiler){
        .network = network,
        .scratch.limit = 2 * network->options.memory_limit, /* folding copies weights */
        .plan_memory = &a->plan->memory,
        .is_batch_fixed = is_batch_fixed(signature),
        .nodes_left = network->options.node_limit + NODES_PER_SOURCE_NODE * network->source.node_count,
        .err = err,
    };
    a->graph = (pd_graph){&a->compiler};
    a->compiler.slots = pd_compiler_scratch(&a->compiler, network->source.slot_count, sizeof *a->compiler.slots);
    if (!bind_inputs(a, shapes, inputs) || !pd_trace(&a->graph, &network->source.graph, inputs, a->outputs))
        return false;
    for (size_t i = 0; i < signature->output_count && a->why_whole.code == PD_OK; i++)
        output_has_rows(&signature->outputs[i], &a->outputs[i], network->options.assume_rows, &a->why_whole);
    return true;
}

/* Converts an output to its declared type, and gives each row a copy of a constant that has rows. */
static pd_value *deliver(attempt *a, const pd_port *port, const pd_binding *output)
{
    pd_node origin = {.name = port->name, .origin_op = "Output", .graph = &a->graph};
    pd_value *value = output->value;

    if (value->dtype != pd_held_type(port->dtype)) {
        pd_refuse(&origin, "output \"%s\" is declared as %s, but the graph gives %s", port->name,
                  pd_dtype_name(port->dtype), pd_dtype_name(value->dtype));
        return NULL;
    }
    if (value->data && output->rows.kind == PD_ROWS_AXIS && a->why_whole.code == PD_OK)
        value = PD_EMIT(&origin, "CopyToSamples", value);
    if (value && value->dtype != port->dtype)
        value = PD_EMIT_WITH(&origin, "ToDeclaredFloat", PD_ATTRIBUTES(PD_INT("to", port->dtype)), value);
    return value;
}

/* An empty tensor counts as a constant, but has rows like any other. */
static const pd_plan_port *describe_ports(attempt *a, pd_values values, const pd_binding outputs[])
{
    pd_plan_port *ports = pd_compiler_allocate(&a->compiler, &a->plan->memory, values.count, sizeof *ports);

    for (size_t i = 0; ports && i < values.count; i++) {
        const pd_value *value = values.at[i];
        bool is_shared = outputs && value->data && (value->count || outputs[i].rows.kind != PD_ROWS_AXIS);

        ports[i] = (pd_plan_port){value->dtype, value->shape, pd_value_size(value), is_shared};
    }
    return ports;
}

static bool describe(attempt *a)
{
    const pd_program *program = &a->plan->program;
    pd_plan_info *info = &a->plan->info;

    *info = (pd_plan_info){
        .input_count = a->graph.inputs.count,
        .output_count = a->graph.outputs.count,
        .inputs = describe_ports(a, a->graph.inputs, NULL),
        .outputs = describe_ports(a, a->graph.outputs, a->outputs),
        .splits_rows = a->why_whole.code == PD_OK,
        .is_random = a->compiler.is_random,
        .fixed_size = program->scratch_size,
        .sample_size = program->sample_size,
        .fixed_ns = program->fixed_ns,
        .sample_ns = PD_MAX(program->sample_ns, 1),
    };
    if (a->compiler.failed || info->splits_rows)
        return !a->compiler.failed;
    info->why_whole = pd_arena_printf(&a->plan->memory, a->compiler.err, "%s", a->why_whole.message);
    return info->why_whole != NULL;
}

static bool finish(attempt *a)
{
    const pd_signature *signature = &a->compiler.network->signature;
    pd_value **outputs = pd_compiler_scratch(&a->compiler, signature->output_count, sizeof *outputs);

    for (size_t i = 0; outputs && i < signature->output_count; i++)
        outputs[i] = deliver(a, &signature->outputs[i], &a->outputs[i]);
    a->graph.outputs = (pd_values){outputs, signature->output_count};
    return !a->compiler.failed && pd_program_build(&a->plan->program, &a->graph, false) && describe(a);
}

/* Gives the plan if all went well. */
static pd_plan *end_attempt(attempt *a, bool ok)
{
    pd_plan *plan = a->plan;

    pd_graph_free(&a->graph);
    pd_arena_free(&a->compiler.scratch);
    a->plan = NULL;
    if (ok)
        return plan;
    pd_plan_free(plan);
    return NULL;
}

/* Without a proof, a declared first axis of 1 may be time, and takes nothing else. */
static bool check_fixed_batches(const pd_signature *signature, const pd_shape shapes[], const pd_error *why_whole,
                                pd_error *err)
{
    for (size_t i = 0; i < signature->input_count; i++) {
        if (declares_one_row(&signature->inputs[i]) && shapes[i].dims[0] != 1) {
            pd_fail_shape(&signature->inputs[i], &shapes[i], err);
            pd_error_append(err, "; send one row at a time, since %s", why_whole->message);
            return false;
        }
    }
    return true;
}

static pd_plan *compile(pd_network *network, const pd_shape shapes[], pd_error *err)
{
    attempt a = {0};

    if (inputs_have_rows(&network->signature, shapes, &a.why_whole)) {
        bool ok = trace(&a, network, shapes, err);

        if (shapes[0].dims[0] == 1 ||
            (ok ? a.why_whole.code == PD_OK : a.compiler.is_batch_fixed || err->code == PD_SYSTEM))
            return end_attempt(&a, ok && finish(&a));
        if (!ok)
            pd_fail(&a.why_whole, PD_BAD_INPUT, "one row alone is refused: %s", err->message);
        end_attempt(&a, false);
    }
    if (!check_fixed_batches(&network->signature, shapes, &a.why_whole, err))
        return NULL;
    return end_attempt(&a, trace(&a, network, shapes, err) && finish(&a));
}

/* Where the request chose some of the shapes, it may be the one at fault. */
static void blame_shapes(const pd_network *network, const pd_shape shapes[], pd_error *err)
{
    const pd_signature *signature = &network->signature;
    pd_shape usual[PD_MAX_PORTS];
    bool is_known = pd_network_sample_shapes(network, usual);

    for (size_t i = 0; i < signature->input_count && err->code == PD_BAD_MODEL; i++) {
        const pd_shape *expected = is_known ? &usual[i] : &signature->inputs[i].shape;

        if (!pd_shape_equal(&shapes[i], expected)) {
            err->code = PD_BAD_INPUT;
            pd_error_prefix(err, "with input \"%s\" of shape %s", signature->inputs[i].name,
                            pd_shape_format(&shapes[i]).text);
        }
    }
}

pd_plan *pd_plan_compile(pd_network *network, const pd_shape shapes[], pd_error *err)
{
    pd_plan *plan = pd_network_check_shapes(network, shapes, err) ? compile(network, shapes, err) : NULL;

    if (!plan) {
        blame_shapes(network, shapes, err);
        pd_advise_on_memory(err);
    }
    return plan;
}
