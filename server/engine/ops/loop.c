/* Loop and Scan. A short loop whose trips are known is unrolled, so that it batches and keeps the proof about rows. */
#include <string.h>

#include "engine/fingerprint.h"
#include "engine/ops/lowering.h"
#include "engine/ops/subgraph.h"

enum { MAX_UNROLLED_NODES = 16384 };

/* The node's inputs, and the body's, are these two and then the state. The body gives a condition, the state,
 * and one slice of each stacked output; the node gives the state and the stacks. */
enum { TRIPS, CONDITION, FIRST_STATE };

/* The slices that the trips have given so far: those of trip t start at t * stack_count. */
typedef struct {
    pd_binding *slices;
    size_t stack_count, trips;
} stacks;

static pd_binding constant_ints(pd_node *node, const int64_t *ints, size_t count)
{
    return (pd_binding){pd_constant_ints(node, ints, count)};
}

static bool set_binding(pd_node *node, size_t output, pd_binding binding, bool is_proven)
{
    pd_proof_settle(node, output, is_proven ? binding.rows : pd_rows_mixed(node));
    return pd_set_output(node, output, binding.value);
}

static pd_binding stack(pd_node *node, const stacks *all, size_t which, int64_t axis, bool is_reversed)
{
    pd_binding *parts = pd_compile_memory(node, all->trips, sizeof *parts);
    pd_attribute *attribute = pd_compile_memory(node, 1, sizeof *attribute);

    if (!attribute)
        return (pd_binding){0};
    *attribute = PD_INT("axis", axis);
    for (size_t trip = 0; trip < all->trips; trip++) {
        pd_binding inputs[] = {all->slices[trip * all->stack_count + which], constant_ints(node, &axis, 1)};
        parts[is_reversed ? all->trips - 1 - trip : trip] =
            pd_trace_op(node, "Unsqueeze", (pd_attributes){0}, inputs, 2);
    }
    return pd_trace_op(node, "Concat", (pd_attributes){attribute, 1}, parts, all->trips);
}

static bool is_known(const pd_value *flag, bool expected)
{
    return flag->data && flag->count == 1 && flag->dtype == PD_BOOL && *(const bool *)flag->data == expected;
}

typedef struct {
    const pd_source_graph *body;
    size_t state_count, stack_count;
    int64_t most_trips; /* INT64_MAX unless it is a constant */
} loop_form;

static size_t unrolling_budget(const loop_form *form)
{
    return MAX_UNROLLED_NODES / (form->body->node_count + 1);
}

/* A huge count of trips stands for "until the condition fails", which may be soon. */
static bool may_unroll(const pd_node *node, const loop_form *form)
{
    return (!node->inputs[TRIPS] || node->inputs[TRIPS]->data) &&
           ((size_t)form->most_trips <= unrolling_budget(form) || form->most_trips >= INT32_MAX);
}

/* Sets the outputs, unless the loop turns out to be long, empty or controlled by a request's data. */
static bool unroll(pd_node *node, const loop_form *form)
{
    size_t budget = PD_MIN(unrolling_budget(form), (size_t)form->most_trips), count = form->state_count;
    pd_binding *inputs = pd_compile_memory(node, FIRST_STATE + count, sizeof *inputs);
    pd_binding *outputs = pd_compile_memory(node, form->body->outputs.count, sizeof *outputs);
    stacks all = {pd_compile_memory(node, budget * form->stack_count, sizeof *all.slices), form->stack_count};
    bool is_proven = pd_rows_are_invariant(pd_input_rows(node, TRIPS)), is_checked = node->inputs[CONDITION];

    if (!all.slices)
        return false;
    memcpy(inputs, node->proof->inputs, (FIRST_STATE + count) * sizeof *inputs);
    if (!is_checked)
        inputs[CONDITION].value = pd_constant_of(node, PD_BOOL, true);
    for (; (int64_t)all.trips < form->most_trips; all.trips++) {
        is_proven &= !is_checked || pd_rows_are_invariant(inputs[CONDITION].rows);
        if (is_checked && is_known(inputs[CONDITION].value, false))
            break;
        if (all.trips == budget || (is_checked && !is_known(inputs[CONDITION].value, true)))
            return true;
        inputs[TRIPS] = (pd_binding){pd_constant_of(node, PD_INT64, (int64_t)all.trips)};
        if (!pd_trace(node->graph, form->body, inputs, outputs))
            return false;
        memcpy(inputs + CONDITION, outputs, (1 + count) * sizeof *inputs);
        memcpy(all.slices + all.trips * all.stack_count, outputs + 1 + count, all.stack_count * sizeof *outputs);
    }
    for (size_t i = 0; i < node->output_count && (all.trips || !all.stack_count); i++)
        if (!set_binding(node, i, i < count ? inputs[FIRST_STATE + i] : stack(node, &all, i - count, 0, false),
                         is_proven))
            return false;
    return true;
}

typedef struct {
    pd_subgraph body;
    size_t state_count, loop_limit;
    int64_t stacked_trips;
    bool is_checked; /* the condition counts */
} loop_params;

static bool run_trip(const pd_step *step, pd_frame *frame, pd_frame *inner, size_t sample, int64_t trip)
{
    const loop_params *params = step->params;
    const pd_subgraph *body = &params->body;

    memcpy(pd_subgraph_input(body, inner, TRIPS), &trip, sizeof trip);
    for (size_t i = 0; i < params->state_count; i++)
        memcpy(pd_subgraph_input(body, inner, FIRST_STATE + i), pd_out(step, frame, i, sample),
               step->outputs[i].stride);
    if (!pd_subgraph_run(body, inner, frame))
        return false;
    for (size_t i = 0; i < step->output_count; i++) {
        bool is_state = i < params->state_count;
        size_t size = step->outputs[i].stride / (is_state ? 1 : (size_t)params->stacked_trips);
        uint8_t *to = (uint8_t *)pd_out(step, frame, i, sample) + (is_state ? 0 : (size_t)trip * size);

        memcpy(to, pd_subgraph_output(body, inner, 1 + i), size);
    }
    pd_worked(frame, 10);
    return true;
}

static bool run_sample(const pd_step *step, pd_frame *frame, size_t sample)
{
    const loop_params *params = step->params;
    const int64_t *trips = pd_in(step, frame, TRIPS, sample);
    const uint8_t *goes_on = params->is_checked ? pd_in(step, frame, CONDITION, sample) : NULL;
    pd_frame inner = pd_subgraph_enter(&params->body, step, frame, sample);
    pd_draw first = inner.draws ? *inner.draws : (pd_draw){0}, draw = first;
    size_t trips_left = params->loop_limit;

    inner.draws = &draw;
    inner.trips_left = frame->trips_left ? frame->trips_left : &trips_left;
    for (size_t i = 0; i < params->state_count; i++)
        memcpy(pd_out(step, frame, i, sample), pd_in(step, frame, FIRST_STATE + i, sample), step->outputs[i].stride);
    for (int64_t trip = 0; (!trips || trip < *trips) && (!goes_on || *goes_on); trip++) {
        if ((*inner.trips_left)-- == 0)
            return pd_fail(frame->err, PD_BAD_INPUT,
                           "it has not ended after the limit of %zu trips; raise max_loop_trips", params->loop_limit);
        draw.seed = pd_mix(first.seed, (uint64_t)trip);
        if (!run_trip(step, frame, &inner, sample, trip))
            return false;
        goes_on = goes_on ? pd_subgraph_output(&params->body, &inner, 0) : NULL;
    }
    return true;
}

static bool run_loop(const pd_step *step, pd_frame *frame)
{
    for (size_t sample = 0; sample < frame->samples; sample++)
        if (!run_sample(step, frame, sample))
            return false;
    return true;
}

/* The number of trips, or -1 if it depends on a request's data. */
static int64_t known_trips(const pd_node *node, const loop_form *form, const pd_value *next_condition)
{
    const pd_value *condition = node->inputs[CONDITION];

    if (form->most_trips == 0 || (condition && is_known(condition, false)))
        return 0;
    if (condition && !(is_known(condition, true) && is_known(next_condition, true)))
        return -1;
    return form->most_trips == INT64_MAX ? -1 : form->most_trips;
}

static bool define_output(pd_node *node, size_t output, const pd_value *from_body, const loop_params *params)
{
    pd_shape shape = {from_body->shape.rank + 1, {params->stacked_trips}};

    pd_proof_settle(node, output, pd_rows_mixed(node));
    if (output < params->state_count) {
        if (!pd_is_alike(from_body, node->inputs[FIRST_STATE + output]))
            return pd_refuse(node, "its state %zu changes its type or shape, and it cannot be unrolled", output);
        return pd_output(node, output, from_body->dtype, &from_body->shape);
    }
    if (params->stacked_trips < 0)
        return pd_refuse(node, "the shape of its output %zu depends on a request's data; fix the number of trips",
                         output);
    for (size_t axis = 1; axis < PD_MIN(shape.rank, PD_MAX_RANK); axis++)
        shape.dims[axis] = from_body->shape.dims[axis - 1];
    return pd_output(node, output, from_body->dtype, &shape);
}

/* A loop that a request's data ends may take any time, and a run that seems brief is given no pauses. */
static uint64_t loop_ns(uint64_t body_ns, int64_t trips)
{
    const double likely_trips = 100, never_brief_ns = 50e3, longest_ns = 1e15;
    const double ns = (double)body_ns * (trips < 0 ? likely_trips : (double)trips);

    return (uint64_t)PD_MIN(trips < 0 ? PD_MAX(ns, never_brief_ns) : ns, longest_ns);
}

static bool define_step(pd_node *node, const loop_form *form)
{
    size_t input_count = form->body->inputs.count;
    loop_params *params = pd_params(node, sizeof *params);
    pd_value **inputs = pd_compile_memory(node, 2 * input_count, sizeof *inputs), **fixed = inputs + input_count;
    pd_value **outputs = pd_compile_memory(node, form->body->outputs.count, sizeof *outputs);

    if (!outputs)
        return false;
    memcpy(inputs, node->inputs, input_count * sizeof *inputs);
    inputs[TRIPS] = pd_constant_of(node, PD_INT64, 0);
    inputs[CONDITION] = fixed[CONDITION] = pd_constant_of(node, PD_BOOL, true);
    if (!fixed[CONDITION] || !pd_subgraph_compile(&params->body, node, form->body, inputs, fixed, outputs))
        return false;
    if (outputs[0]->dtype != PD_BOOL || outputs[0]->count != 1)
        return pd_refuse(node, "the first output of its body is not one boolean");
    params->state_count = form->state_count;
    params->loop_limit = node->graph->compiler->network->options.loop_limit;
    params->stacked_trips = known_trips(node, form, outputs[0]);
    if (params->stacked_trips > (int64_t)params->loop_limit)
        return pd_refuse(node, "it makes %lld trips, and the limit is %zu; raise max_loop_trips",
                         (long long)params->stacked_trips, params->loop_limit);
    params->is_checked = node->inputs[CONDITION];
    node->run = run_loop;
    node->sample_ns = loop_ns(node->sample_ns, params->stacked_trips);
    for (size_t i = 0; i < node->output_count; i++)
        if (!define_output(node, i, outputs[1 + i], params))
            return false;
    return true;
}

static bool read_form(pd_node *node, loop_form *form)
{
    if (node->input_count < FIRST_STATE || node->input_count - FIRST_STATE > node->output_count)
        return pd_refuse(node, "it has %zu inputs and %zu outputs, which do not match", node->input_count,
                         node->output_count);
    for (size_t i = 0; i < node->input_count; i++)
        if (i < FIRST_STATE ? node->inputs[i] && node->inputs[i]->count != 1 : !node->inputs[i])
            return pd_refuse(node, "its input %zu is %s", i, i < FIRST_STATE ? "not one element" : "missing");

    const pd_value *trips = node->inputs[TRIPS];
    *form = (loop_form){pd_attribute_graph(node, "body"), node->input_count - FIRST_STATE};
    form->stack_count = node->output_count - form->state_count;
    if (!pd_require_type(node, TRIPS, PD_INT64) || !pd_require_type(node, CONDITION, PD_BOOL))
        return false;
    form->most_trips = trips && trips->data ? PD_MAX(*(const int64_t *)trips->data, 0) : INT64_MAX;
    return pd_require_ports(node, form->body, node->input_count, 1 + node->output_count);
}

static bool compile_loop(pd_node *node)
{
    loop_form form;

    if (!read_form(node, &form))
        return false;
    if (may_unroll(node, &form) && !unroll(node, &form))
        return false;
    return node->outputs[0] || define_step(node, &form);
}

static int64_t listed(pd_node *node, const char *name, size_t index)
{
    pd_ints list = pd_attribute_ints(node, name);

    return index < list.count ? list.at[index] : 0;
}

static bool scan_length(pd_node *node, size_t state_count, size_t *length)
{
    for (size_t i = state_count, axis; i < node->input_count; i++) {
        const pd_shape *shape = &node->inputs[i]->shape;

        if (!pd_axis(node, listed(node, "scan_input_axes", i - state_count), shape->rank, &axis))
            return false;
        if (shape->dims[axis] == 0 || (i > state_count && (size_t)shape->dims[axis] != *length))
            return pd_refuse(node, "the sequences that it scans are empty or differ in length");
        *length = (size_t)shape->dims[axis];
    }
    return true;
}

static pd_binding scan_slice(pd_node *node, size_t input, size_t sequence, size_t trip, size_t length)
{
    int64_t axis = listed(node, "scan_input_axes", sequence);
    int64_t index = (int64_t)(listed(node, "scan_input_directions", sequence) ? length - 1 - trip : trip);
    pd_binding axes = constant_ints(node, &axis, 1);
    pd_binding bounds[] = {node->proof->inputs[input], constant_ints(node, &index, 1),
                           constant_ints(node, &(int64_t){index + 1}, 1), axes};
    pd_binding slice = pd_trace_op(node, "Slice", (pd_attributes){0}, bounds, PD_COUNT(bounds));

    return pd_trace_op(node, "Squeeze", (pd_attributes){0}, (pd_binding[]){slice, axes}, 2);
}

/* A scan along the rows has as many trips as there are rows, whatever its body reads. */
static bool has_fixed_trips(pd_node *node, size_t state_count)
{
    for (size_t i = state_count, axis; i < node->input_count; i++) {
        pd_rows rows = pd_input_rows(node, i);

        pd_axis(node, listed(node, "scan_input_axes", i - state_count), node->inputs[i]->shape.rank, &axis);
        if (rows.kind == PD_ROWS_MIXED || (rows.kind == PD_ROWS_AXIS && rows.axis == axis))
            return false;
    }
    return true;
}

static bool unroll_scan(pd_node *node, const pd_source_graph *body, size_t count, size_t length)
{
    pd_binding *inputs = pd_compile_memory(node, node->input_count, sizeof *inputs);
    pd_binding *outputs = pd_compile_memory(node, node->output_count, sizeof *outputs);
    stacks all = {.stack_count = node->output_count - count, .trips = length};

    all.slices = pd_compile_memory(node, length, all.stack_count * sizeof *all.slices);
    if (!all.slices)
        return false;
    memcpy(inputs, node->proof->inputs, count * sizeof *inputs);
    for (size_t trip = 0; trip < length; trip++) {
        for (size_t i = count; i < node->input_count; i++)
            inputs[i] = scan_slice(node, i, i - count, trip, length);
        if (!pd_trace(node->graph, body, inputs, outputs))
            return false;
        memcpy(inputs, outputs, count * sizeof *inputs);
        memcpy(all.slices + trip * all.stack_count, outputs + count, all.stack_count * sizeof *outputs);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        pd_binding result = i < count ? inputs[i]
                                      : stack(node, &all, i - count, listed(node, "scan_output_axes", i - count),
                                              listed(node, "scan_output_directions", i - count));
        if (!set_binding(node, i, result, has_fixed_trips(node, count)))
            return false;
    }
    return true;
}

static bool compile_scan(pd_node *node)
{
    const pd_source_graph *body = pd_attribute_graph(node, "body");
    int64_t sequences = pd_attribute_int(node, "num_scan_inputs", 0);
    size_t state_count = node->input_count - (size_t)sequences, length = 0;

    if (node->opset < 9)
        return pd_refuse(node, "its form of opset 8 is not supported; convert the model to a later opset");
    if (sequences < 1 || (size_t)sequences > node->input_count || state_count > node->output_count)
        return pd_refuse(node, "its num_scan_inputs of %lld does not match its inputs and outputs",
                         (long long)sequences);
    for (size_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i])
            return pd_refuse(node, "its input %zu is missing", i);
    return pd_require_ports(node, body, node->input_count, node->output_count) &&
           scan_length(node, state_count, &length) && unroll_scan(node, body, state_count, length);
}

const pd_op pd_loop_ops[] = {
    {"Loop", 0, PD_VARIADIC, PD_VARIADIC, compile_loop, .flags = PD_OP_NEVER_FOLDS,
     .note = "If a request's data decides when it ends, its state must keep its shape and it can stack no outputs."},
    {"Scan", 1, PD_VARIADIC, PD_VARIADIC, compile_scan, .flags = PD_OP_NEVER_FOLDS,
     .note = "From opset 9. It is unrolled."},
    {0},
};
