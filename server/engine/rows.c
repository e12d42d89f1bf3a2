#include "engine/rows.h"

/* What an operator has said about one input. */
typedef struct pd_row_claims {
    bool is_carried;
    unsigned sizes; /* the elements that are sizes of output axes */
} pd_row_claims;

typedef struct pd_row_result {
    pd_rows rows;
    int64_t size;         /* that the axis of rows must have */
    unsigned pinned_axes; /* whose sizes are given, and do not grow */
    bool is_settled;
} pd_row_result;

bool pd_proof_begin(pd_node *node, const pd_binding inputs[], size_t count)
{
    pd_row_proof *proof = pd_compile_memory(node, 1, sizeof *proof);

    if (!proof)
        return false;
    proof->inputs = pd_compile_memory(node, node->input_count, sizeof *proof->inputs);
    proof->claims = pd_compile_memory(node, node->input_count, sizeof *proof->claims);
    proof->results = pd_compile_memory(node, node->output_count, sizeof *proof->results);
    if (!proof->results)
        return false;
    for (size_t i = 0; i < count; i++)
        proof->inputs[i] = inputs[i];
    node->proof = proof;
    return true;
}

pd_rows pd_input_rows(const pd_node *node, size_t input)
{
    return node->proof && input < node->input_count ? node->proof->inputs[input].rows : (pd_rows){0};
}

int64_t pd_input_power(const pd_node *node, size_t input, size_t element)
{
    const int64_t *powers = pd_input_rows(node, input).powers;

    return powers ? powers[element] : 0;
}

static const pd_shape *input_shape(const pd_node *node, size_t input)
{
    return &node->proof->inputs[input].value->shape;
}

bool pd_has_rows_on(const pd_node *node, size_t input, size_t axis)
{
    pd_rows rows = pd_input_rows(node, input);

    return rows.kind == PD_ROWS_AXIS && rows.axis == axis;
}

bool pd_axis_follows_batch(const pd_node *node, size_t input, size_t axis)
{
    return node->graph->compiler->is_batch_fixed || pd_has_rows_on(node, input, axis);
}

/* Every claim on an output must agree. */
static void claim(pd_node *node, size_t output, size_t axis, size_t run, int64_t size)
{
    pd_row_result *result = &node->proof->results[output];
    pd_rows *rows = &result->rows;

    if (result->is_settled)
        return;
    if (rows->kind == PD_ROWS_NONE) {
        *rows = (pd_rows){PD_ROWS_AXIS, axis, run};
        result->size = size;
    } else if (rows->axis != axis || result->size != size || (rows->run && run && rows->run != run)) {
        *rows = pd_rows_mixed(node);
    } else if (run) {
        rows->run = run;
    }
}

void pd_carry_axis(pd_node *node, size_t input, size_t from_axis, size_t output, size_t to_axis)
{
    if (!pd_has_rows_on(node, input, from_axis) || output >= node->output_count)
        return;
    node->proof->claims[input].is_carried = true;
    claim(node, output, to_axis, pd_input_rows(node, input).run, input_shape(node, input)->dims[from_axis]);
}

void pd_carry_axes(pd_node *node, size_t input, size_t output, unsigned except)
{
    size_t axis = pd_input_rows(node, input).axis;

    if (!(except & (1U << axis)))
        pd_carry_axis(node, input, axis, output, axis);
}

void pd_carry_broadcast(pd_node *node, size_t input, size_t output, size_t output_rank, size_t except_last)
{
    pd_rows rows = pd_input_rows(node, input);

    if (rows.kind != PD_ROWS_AXIS)
        return;

    size_t back = input_shape(node, input)->rank - rows.axis;
    if (back > except_last && back <= output_rank)
        pd_carry_axis(node, input, rows.axis, output, output_rank - back);
}

void pd_carry_size(pd_node *node, size_t input, size_t element, size_t output, size_t axis)
{
    const pd_value *sizes = node->proof ? node->proof->inputs[input].value : NULL;
    pd_ints ints;

    if (!sizes || element >= PD_MIN(sizes->count, PD_MAX_RANK))
        return;
    if (pd_input_power(node, input, element) == 0) {
        node->proof->results[output].pinned_axes |= 1U << axis;
    } else if (pd_input_power(node, input, element) == 1 && pd_input_ints(node, input, &ints)) {
        node->proof->claims[input].sizes |= 1U << element;
        claim(node, output, axis, 0, ints.at[element]);
    }
}

void pd_proof_settle(pd_node *node, size_t output, pd_rows rows)
{
    if (node->proof)
        node->proof->results[output] = (pd_row_result){.rows = rows, .is_settled = true};
}

/* In row-major order, the rows of input 0 take turns with this many elements each. */
static size_t elements_in_a_turn(const pd_node *node)
{
    pd_rows rows = pd_input_rows(node, 0);
    const pd_shape *shape = input_shape(node, 0);

    return (rows.run ? rows.run : (size_t)shape->dims[rows.axis]) * pd_shape_span(shape, rows.axis + 1, shape->rank);
}

static bool can_hold_rows(const pd_shape *shape, size_t axis, size_t turn)
{
    size_t inner = pd_shape_span(shape, axis + 1, shape->rank);

    return turn && inner && turn % inner == 0 && (size_t)shape->dims[axis] % (turn / inner) == 0;
}

void pd_carry_reshaped(pd_node *node, size_t axis)
{
    if (pd_input_rows(node, 0).kind != PD_ROWS_AXIS || !node->outputs[0])
        return;

    const pd_shape *shape = &node->outputs[0]->shape;
    size_t turn = elements_in_a_turn(node);
    if (axis < shape->rank && can_hold_rows(shape, axis, turn)) {
        node->proof->claims[0].is_carried = true;
        claim(node, 0, axis, turn / pd_shape_span(shape, axis + 1, shape->rank), shape->dims[axis]);
    }
}

/* Rows that fall between two axes could be on either. Any choice is sound, and this is the one that exporters
 * mean: an axis of 1, else the heads in [T, N * H, D], else the outer one, as in [T * N, C]. */
void pd_carry_reshaped_by_position(pd_node *node)
{
    if (pd_input_rows(node, 0).kind != PD_ROWS_AXIS || !node->outputs[0] || !node->graph->compiler->is_batch_fixed)
        return;

    const pd_shape *shape = &node->outputs[0]->shape;
    size_t turn = elements_in_a_turn(node), best = shape->rank;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (!can_hold_rows(shape, axis, turn))
            continue;
        if (best == shape->rank || (shape->dims[best] != 1 && (shape->dims[axis] == 1 || axis + 1 < shape->rank)))
            best = axis;
    }
    pd_carry_reshaped(node, best);
}

static bool has_unclaimed_powers(const pd_node *node, size_t input)
{
    const pd_binding *binding = &node->proof->inputs[input];

    for (size_t i = 0; binding->rows.powers && i < binding->value->count; i++)
        if (binding->rows.powers[i] && (i >= PD_MAX_RANK || !(node->proof->claims[input].sizes & (1U << i))))
            return true;
    return false;
}

static bool claim_holds(const pd_node *node, size_t output)
{
    const pd_row_result *result = &node->proof->results[output];
    const pd_shape *shape = &node->outputs[output]->shape;
    bool is_pinned = (result->pinned_axes & (1U << result->rows.axis)) && !node->graph->compiler->is_batch_fixed;

    return result->rows.axis < shape->rank && shape->dims[result->rows.axis] == result->size && !is_pinned;
}

pd_rows pd_proof_result(pd_node *node, size_t output)
{
    const pd_row_result *result = &node->proof->results[output];
    bool has_rows = false, drops_rows = false, uses_batch_size = false;
    pd_rows rows = result->rows;

    if (result->is_settled)
        return rows;
    for (size_t i = 0; i < node->input_count; i++) {
        pd_rows input = pd_input_rows(node, i);

        if (input.kind == PD_ROWS_MIXED)
            return input;
        has_rows |= input.kind == PD_ROWS_AXIS;
        drops_rows |= input.kind == PD_ROWS_AXIS && !node->proof->claims[i].is_carried;
        uses_batch_size |= has_unclaimed_powers(node, i);
    }
    if (uses_batch_size) {
        bool is_arithmetic = !has_rows && rows.kind == PD_ROWS_NONE && node->outputs[output]->data;
        return is_arithmetic && pd_follow_powers(node, output, &rows.powers) ? rows : pd_rows_mixed(node);
    }
    if (rows.kind == PD_ROWS_AXIS)
        return !drops_rows && claim_holds(node, output) ? rows : pd_rows_mixed(node);

    /* All the rows of a request would share such a draw. */
    bool shares_draw = (node->op->flags & PD_OP_RANDOM) && !node->graph->compiler->is_batch_fixed;
    return has_rows || shares_draw ? pd_rows_mixed(node) : rows;
}
