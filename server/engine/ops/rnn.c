/* RNN, GRU and LSTM. Each direction is lowered to one product of all steps' inputs, and a Recurrence over the result.
 */
#include <math.h>
#include <strings.h>

#include "engine/ops/lowering.h"
#include "engine/ops/recurrence.h"

enum { X, W, R, B, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

typedef struct {
    pd_cell_kind kind;
    size_t direction;
    bool is_batch_first;
    int64_t steps, batch, units, directions;
} layer;

typedef struct {
    const char *name;
    pd_activation defaults;
    int parameters;
} named_activation;

static const named_activation known_activations[] = {
    {"Sigmoid", {PD_UNARY_SIGMOID}},
    {"Tanh", {PD_UNARY_TANH}},
    {"Relu", {PD_UNARY_RELU}},
    {"Softsign", {PD_UNARY_SOFTSIGN}},
    {"Softplus", {PD_UNARY_SOFTPLUS}},
    {"LeakyRelu", {PD_UNARY_LEAKY_RELU, 0.01f}, 1},
    {"ThresholdedRelu", {PD_UNARY_THRESHOLDED_RELU, 1}, 1},
    {"Elu", {PD_UNARY_ELU, 1}, 1},
    {"Affine", {PD_UNARY_AFFINE, 1, 0}, 2},
    {"ScaledTanh", {PD_UNARY_SCALED_TANH, 1, 1}, 2},
    {"HardSigmoid", {PD_UNARY_HARD_SIGMOID, 0.2f, 0.5f}, 2},
};

static float take_first(pd_floats *list, float fallback)
{
    if (list->count == 0)
        return fallback;
    list->count--;
    return *list->at++;
}

/* Only an activation that has a parameter takes one from the lists. */
static bool read_activation(pd_node *node, const char *name, pd_floats *alphas, pd_floats *betas, pd_activation *result)
{
    for (const named_activation *known = known_activations; known < known_activations + PD_COUNT(known_activations);
         known++)
        if (strcasecmp(name, known->name) == 0) {
            *result = known->defaults;
            if (known->parameters >= 1)
                result->alpha = take_first(alphas, result->alpha);
            if (known->parameters == 2)
                result->beta = take_first(betas, result->beta);
            return true;
        }
    return pd_refuse(node, "the activation \"%s\" is not one that ONNX defines for recurrent layers", name);
}

static bool read_activations(pd_node *node, const layer *rnn, pd_cell cells[2])
{
    static const char *const defaults[] = {"Sigmoid", "Tanh", "Tanh"};
    const size_t each = rnn->kind == PD_CELL_RNN ? 1 : rnn->kind == PD_CELL_GRU ? 2 : 3;
    const pd_strings names = pd_attribute_strings(node, "activations");
    pd_floats alphas = pd_attribute_floats(node, "activation_alpha");
    pd_floats betas = pd_attribute_floats(node, "activation_beta");

    /* RNN's default in the specification lists two whatever the direction, and some exporters write it out. */
    if (names.count && names.count != each * rnn->directions && !(each == 1 && names.count == 2))
        return pd_refuse(node, "has %zu activations, expected %zu", names.count, each * rnn->directions);
    for (size_t i = 0; i < each * rnn->directions; i++) {
        const char *name = names.count ? names.at[i] : defaults[each == 1 ? 1 : i % each];

        if (!read_activation(node, name, &alphas, &betas, &cells[i / each].activations[i % each]))
            return false;
    }
    return true;
}

static bool read_cells(pd_node *node, const layer *rnn, pd_cell cells[2])
{
    cells[0] = cells[1] = (pd_cell){
        .kind = rnn->kind,
        .units = rnn->units,
        .clip = pd_attribute_float(node, "clip", INFINITY),
        .resets_first = rnn->kind == PD_CELL_GRU && !pd_attribute_int(node, "linear_before_reset", 0),
        .couples_gates = pd_attribute_int(node, "input_forget", 0),
    };
    if (!(cells[0].clip > 0))
        return pd_refuse(node, "clip is %g, expected a positive number", cells[0].clip);
    return read_activations(node, rnn, cells);
}

static pd_value *optional_input(const pd_node *node, size_t input)
{
    return input < node->input_count ? node->inputs[input] : NULL;
}

static bool check_input(pd_node *node, size_t input, pd_dtype dtype, pd_shape shape)
{
    return !optional_input(node, input) ||
           (pd_require_type(node, input, dtype) && pd_require_shape(node, input, &shape));
}

static bool check_inputs(pd_node *node, const layer *rnn)
{
    const int64_t gates = (int64_t)pd_cell_gates(rnn->kind) * rnn->units, directions = rnn->directions;
    const pd_shape state = rnn->is_batch_first ? PD_SHAPE(rnn->batch, directions, rnn->units)
                                               : PD_SHAPE(directions, rnn->batch, rnn->units);

    return check_input(node, W, PD_FLOAT32, PD_SHAPE(directions, gates, node->inputs[X]->shape.dims[2])) &&
           check_input(node, R, PD_FLOAT32, PD_SHAPE(directions, gates, rnn->units)) &&
           check_input(node, B, PD_FLOAT32, PD_SHAPE(directions, 2 * gates)) &&
           check_input(node, LENGTHS, PD_INT32, PD_SHAPE(rnn->batch)) &&
           check_input(node, INITIAL_H, PD_FLOAT32, state) && check_input(node, INITIAL_C, PD_FLOAT32, state) &&
           check_input(node, PEEPHOLES, PD_FLOAT32, PD_SHAPE(directions, 3 * rnn->units));
}

static bool read_layer(pd_node *node, layer *rnn)
{
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};

    if (!pd_require_type(node, X, PD_FLOAT32) || !pd_require_rank(node, X, 3, 3) || !pd_require_rank(node, R, 3, 3))
        return false;
    rnn->kind = node->op->variant;
    rnn->direction = pd_attribute_choice(node, "direction", directions);
    rnn->directions = rnn->direction == BIDIRECTIONAL ? 2 : 1;
    rnn->is_batch_first = pd_attribute_int(node, "layout", 0);
    rnn->steps = node->inputs[X]->shape.dims[rnn->is_batch_first];
    rnn->batch = node->inputs[X]->shape.dims[!rnn->is_batch_first];
    rnn->units = pd_attribute_int(node, "hidden_size", node->inputs[R]->shape.dims[2]);
    if (rnn->units < 1 || rnn->units > INT32_MAX)
        return pd_refuse(node, "hidden_size is %lld, expected a positive number below 2^31", (long long)rnn->units);
    return check_inputs(node, rnn);
}

static void carry_batch(pd_node *node, const layer *rnn)
{
    const size_t axis = !rnn->is_batch_first;

    for (size_t output = 0; output < node->output_count; output++)
        for (size_t input = 0; input < node->input_count; input++)
            if (node->inputs[input] && (input == X || (input >= LENGTHS && input <= INITIAL_C)))
                pd_carry_axis(node, input, input == LENGTHS ? 0 : axis, output, output == 0 ? 2 * axis : axis);
}

/* Part `index` of an input seen as [outer, parts, inner], as [outer, inner]. NULL for an absent input. */
static pd_value *part_of(pd_node *node, size_t input, int64_t outer, int64_t parts, int64_t inner, int64_t index)
{
    pd_value *whole = optional_input(node, input);

    if (!whole)
        return NULL;
    if (parts > 1)
        whole = pd_slice_axis(node, pd_reshape(node, whole, &PD_SHAPE(outer, parts, inner)), 1, index, index + 1);
    return pd_reshape(node, whole, &PD_SHAPE(outer, inner));
}

/* One direction's share of an input whose first axis counts directions, in `rows` rows. */
static pd_value *share_of(pd_node *node, const layer *rnn, size_t input, int64_t rows, int64_t direction)
{
    if (!optional_input(node, input))
        return NULL;

    const int64_t size = (int64_t)pd_shape_span(&node->inputs[input]->shape, 1, node->inputs[input]->shape.rank);

    return pd_reshape(node, part_of(node, input, 1, rnn->directions, size, direction),
                      &PD_SHAPE(rows, rows ? size / rows : rnn->units));
}

static pd_value *state_of(pd_node *node, const layer *rnn, size_t input, int64_t direction)
{
    return rnn->is_batch_first ? part_of(node, input, rnn->batch, rnn->directions, rnn->units, direction)
                               : share_of(node, rnn, input, rnn->batch, direction);
}

/* x is [batch, steps, features]. */
static bool emit_direction(pd_node *node, const layer *rnn, pd_value *x, int64_t direction, const pd_cell *cell,
                           pd_value *outputs[PD_RECURRENCE_OUTPUTS])
{
    const int64_t gates = (int64_t)pd_cell_gates(rnn->kind) * rnn->units;
    pd_value *rows = pd_reshape(node, x, &PD_SHAPE(rnn->batch * rnn->steps, node->inputs[X]->shape.dims[2]));
    pd_value *drive =
        PD_EMIT_WITH(node, "Gemm", PD_ATTRIBUTES(PD_INT("transB", 1)), rows, share_of(node, rnn, W, gates, direction),
                     part_of(node, B, 1, 2 * rnn->directions, gates, 2 * direction));
    pd_value *inputs[PD_RECURRENCE_INPUTS] = {
        [PD_RECURRENCE_DRIVE] = pd_reshape(node, drive, &PD_SHAPE(rnn->batch, rnn->steps, gates)),
        [PD_RECURRENCE_WEIGHTS] = share_of(node, rnn, R, gates, direction),
        [PD_RECURRENCE_BIAS] = part_of(node, B, 1, 2 * rnn->directions, gates, 2 * direction + 1),
        [PD_RECURRENCE_LENGTHS] = node->inputs[LENGTHS],
        [PD_RECURRENCE_HIDDEN] = state_of(node, rnn, INITIAL_H, direction),
        [PD_RECURRENCE_MEMORY] = state_of(node, rnn, INITIAL_C, direction),
        [PD_RECURRENCE_PEEPHOLES] = share_of(node, rnn, PEEPHOLES, 3, direction),
    };

    return pd_emit_recurrence(node, cell, rnn->direction == REVERSE || direction == 1, inputs, outputs);
}

/* Joins the directions' results as [batch, (steps,) directions, units], then moves the batch to where it belongs. */
static bool set_output(pd_node *node, const layer *rnn, size_t output, pd_value *results[][PD_RECURRENCE_OUTPUTS])
{
    static const int64_t sequence_perm[] = {1, 2, 0, 3}, state_perm[] = {1, 0, 2};
    const pd_shape shape = output == 0 ? PD_SHAPE(rnn->batch, rnn->steps, rnn->directions, rnn->units)
                                       : PD_SHAPE(rnn->batch, rnn->directions, rnn->units);
    pd_value *y = results[0][output];

    if (rnn->directions == 2)
        y = PD_EMIT_WITH(node, "Concat", PD_ATTRIBUTES(PD_INT("axis", -1)), y, results[1][output]);
    y = pd_reshape(node, y, &shape);
    return pd_set_output(node, output,
                         rnn->is_batch_first ? y : pd_transpose(node, y, output == 0 ? sequence_perm : state_perm));
}

static bool compile_rnn(pd_node *node)
{
    layer rnn;
    pd_cell cells[2];
    pd_value *results[2][PD_RECURRENCE_OUTPUTS] = {0};

    if (!read_layer(node, &rnn) || !read_cells(node, &rnn, cells))
        return false;
    carry_batch(node, &rnn);

    pd_value *x = rnn.is_batch_first ? node->inputs[X] : pd_transpose(node, node->inputs[X], (int64_t[]){1, 0, 2});

    for (int64_t direction = 0; direction < rnn.directions; direction++)
        if (!emit_direction(node, &rnn, x, direction, &cells[direction], results[direction]))
            return false;
    for (size_t output = 0; output < node->output_count; output++)
        if (pd_wants_output(node, output) && !set_output(node, &rnn, output, results))
            return false;
    return true;
}

const pd_op pd_rnn_ops[] = {
    {"RNN", 3, 6, 2, compile_rnn, .variant = PD_CELL_RNN},
    {"GRU", 3, 6, 2, compile_rnn, .variant = PD_CELL_GRU},
    {"LSTM", 3, 8, 3, compile_rnn, .variant = PD_CELL_LSTM},
    {0},
};
