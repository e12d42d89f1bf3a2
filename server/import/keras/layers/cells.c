/* A cell becomes ONNX's own RNN, GRU or LSTM where that can express it, and a Loop where not. */
#include "import/keras/layers/cells.h"

#include "import/keras/layers/window.h"

typedef struct {
    const char *names[3];
    float alphas[3], betas[3];
    size_t count, alpha_count, beta_count;
} activation_list;

static bool is_kind(const pd_layer *cell, const char *op)
{
    return pd_same(cell->type->op, op);
}

static size_t gate_count(const pd_layer *cell)
{
    return is_kind(cell, "LSTM") ? 4 : is_kind(cell, "GRU") ? 3 : 1;
}

static bool resets_after(const pd_layer *cell)
{
    return is_kind(cell, "GRU") && pd_as_flag(pd_get(cell->config, "reset_after"), pd_is_keras_3(cell->keras));
}

static bool is_convolutional(const pd_cell_run *run)
{
    return run->sequence->shape.rank > 3;
}

static bool has_cudnn_layout(const pd_layer *cell)
{
    return pd_as_flag(pd_get(cell->config, PD_CUDNN_LAYOUT), false);
}

/* In the room of each gate's [inputs, units], cuDNN keeps the elements of its transpose. */
static pd_value *from_cudnn(pd_value *kernel, int64_t gates)
{
    const int64_t inputs = pd_dim(kernel, 0), units = pd_dim(kernel, 1) / gates;
    pd_value *by_gate = pd_move_axis(pd_reshape(kernel, PD_DIMS(inputs, gates, units)), 1, 0);

    return pd_merge_axes(pd_move_axis(pd_reshape(by_gate, PD_DIMS(gates, units, inputs)), 2, 0), 1, 3);
}

static pd_value *kernel_of(const pd_cell_run *run, const char *name)
{
    pd_value *kernel = pd_variable_of(run->cell, name, run->sequence->shape.rank - 1);

    return has_cudnn_layout(run->cell) ? from_cudnn(kernel, (int64_t)gate_count(run->cell)) : kernel;
}

static int64_t unit_count(const pd_cell_run *run)
{
    return pd_dim(kernel_of(run, "recurrent_kernel"), -2);
}

/* Side 0 is added to the input's product, side 1 to the state's. NULL if there is none. */
static pd_value *bias_of(const pd_cell_run *run, int64_t side)
{
    if (has_cudnn_layout(run->cell) && pd_weights(run->cell, "bias"))
        return pd_part(pd_variable_of(run->cell, "bias", 1), 0, (size_t)side, 2);

    pd_value *bias = pd_variable_of(run->cell, "bias", resets_after(run->cell) ? 2 : 1);

    return bias && resets_after(run->cell) ? pd_index(bias, 0, side) : side == 0 ? bias : NULL;
}

size_t pd_cell_count(const pd_layer *cell)
{
    return is_kind(cell, "stack") ? cell->part_count : 1;
}

const pd_layer *pd_cell_at(const pd_layer *cell, size_t index)
{
    if (is_kind(cell, "stack"))
        cell = cell->parts[index].layer;
    if (!cell->type->op || !pd_is_among(cell->type->op, "RNN|GRU|LSTM") || !pd_weights(cell, "recurrent_kernel"))
        pd_refuse(cell->keras->job, "%s is not supported as its cell; " PD_EXPORT_ADVICE, cell->class_name);
    return cell;
}

size_t pd_state_count(const pd_layer *cell)
{
    return is_kind(cell, "LSTM") ? 2 : 1;
}

static pd_value *weigh_input(const pd_cell_run *run, pd_value *x)
{
    pd_value *kernel = kernel_of(run, "kernel");

    if (!is_convolutional(run))
        return pd_project(x, kernel, bias_of(run, 0), 1);
    const pd_window window = pd_read_window(run->call, pd_kernel_size(kernel));
    return pd_convolve(x, kernel, bias_of(run, 0), &window);
}

static pd_value *weigh_state(const pd_cell_run *run, pd_value *h)
{
    pd_value *kernel = kernel_of(run, "recurrent_kernel");

    if (!is_convolutional(run))
        return pd_project(h, kernel, bias_of(run, 1), 1);
    const pd_window window = pd_plain_window(pd_kernel_size(kernel), "same");
    return pd_convolve(h, kernel, NULL, &window);
}

pd_shape pd_cell_state_shape(const pd_cell_run *run)
{
    pd_shape shape = weigh_input(run, pd_index(run->sequence, 0, 0))->shape;

    pd_expect_dim(run->call->job, shape.dims[1], unit_count(run) * (int64_t)gate_count(run->cell));
    shape.dims[1] = unit_count(run);
    return shape;
}

static pd_value *activate(const pd_cell_run *run, pd_value *x)
{
    pd_value *y =
        pd_activate(run->call, run->cell, "activation", is_convolutional(run) ? pd_channels_back(run->call, x) : x);

    return is_convolutional(run) ? pd_channels_first(run->call, y) : y;
}

static pd_value *gate(const pd_cell_run *run, pd_value *x)
{
    return pd_activate(run->call, run->cell, "recurrent_activation", x);
}

/* Keras orders the gates: input, forget, candidate, output. */
static pd_values step_lstm(const pd_cell_run *run, pd_value *weighed, pd_value *h, pd_value *c)
{
    pd_value *z = pd_add(weighed, weigh_state(run, h));
    pd_values next = {0};

    c = pd_add(pd_mul(gate(run, pd_part(z, 1, 1, 4)), c),
               pd_mul(gate(run, pd_part(z, 1, 0, 4)), activate(run, pd_part(z, 1, 2, 4))));
    pd_push_value(run->call->job, &next, pd_mul(gate(run, pd_part(z, 1, 3, 4)), activate(run, c)));
    pd_push_value(run->call->job, &next, c);
    return next;
}

/* The gates are: update, reset, candidate. */
static pd_value *step_gru(const pd_cell_run *run, pd_value *weighed, pd_value *h)
{
    pd_value *inner = weigh_state(run, h);
    pd_value *update = gate(run, pd_add(pd_part(weighed, 1, 0, 3), pd_part(inner, 1, 0, 3)));
    pd_value *reset = gate(run, pd_add(pd_part(weighed, 1, 1, 3), pd_part(inner, 1, 1, 3)));
    pd_value *recalled =
        resets_after(run->cell)
            ? pd_mul(reset, pd_part(inner, 1, 2, 3))
            : pd_project(pd_mul(reset, h), pd_part(kernel_of(run, "recurrent_kernel"), -1, 2, 3), NULL, 1);
    pd_value *candidate = activate(run, pd_add(pd_part(weighed, 1, 2, 3), recalled));

    return pd_add(pd_mul(update, h), pd_mul(pd_sub(pd_literal(h, 1), update), candidate));
}

static pd_values step(const pd_cell_run *run, pd_value *x, pd_value *const *states)
{
    pd_value *weighed = weigh_input(run, x), *h = states[0];
    pd_values next = {0};

    if (is_kind(run->cell, "LSTM"))
        return step_lstm(run, weighed, h, states[1]);
    pd_push_value(run->call->job, &next,
                  is_kind(run->cell, "GRU") ? step_gru(run, weighed, h)
                                            : activate(run, pd_add(weighed, weigh_state(run, h))));
    return next;
}

static pd_value *where_row(pd_value *is_chosen, pd_value *chosen, pd_value *other)
{
    return pd_where(pd_align(is_chosen, PD_AXIS(0), chosen->shape.rank), chosen, other);
}

static pd_value *run_as_loop(const pd_cell_run *run, pd_values *states)
{
    pd_values initial = run->initial;

    while (initial.count < pd_state_count(run->cell))
        pd_push_value(run->call->job, &initial, pd_filled(run->call->builder, PD_FLOAT32, pd_cell_state_shape(run), 0));

    const pd_values given = pd_loop_begin(initial);
    const pd_values next = step(run, pd_gather(run->sequence, 0, given.at[0]), given.at + 1);
    for (size_t i = 0; run->lengths && i < next.count; i++)
        next.at[i] = where_row(pd_compare("Less", given.at[0], run->lengths), next.at[i], given.at[i + 1]);

    const pd_values results = pd_loop_end(pd_dim(run->sequence, 0), initial, next, next.at[0]);
    *states = (pd_values){initial.count, results.at};
    return results.at[initial.count];
}

/* False if ONNX's recurrent operators do not have that activation. */
static bool list_activation(activation_list *list, const pd_layer *cell, const char *key)
{
    const struct {
        const char *keras, *onnx;
        size_t parameter_count;
        float alpha, beta;
    } known[] = {
        {"tanh", "Tanh"},
        {"sigmoid", "Sigmoid"},
        {"relu", "Relu"},
        {"softsign", "Softsign"},
        {"elu", "Elu", 1, 1},
        {"leaky_relu", "LeakyRelu", 1, 0.2F},
        {"linear", "Affine", 2, 1, 0},
        {"hard_sigmoid", "HardSigmoid", 2, (float)pd_hard_sigmoid_slope(cell->keras), 0.5F},
    };
    const pd_item *spec = pd_get(cell->config, key);

    for (size_t i = 0; spec->kind == PD_ITEM_TEXT && i < PD_COUNT(known); i++)
        if (pd_same(spec->text, known[i].keras)) {
            list->names[list->count++] = known[i].onnx;
            list->alphas[list->alpha_count] = known[i].alpha;
            list->betas[list->beta_count] = known[i].beta;
            list->alpha_count += known[i].parameter_count >= 1;
            list->beta_count += known[i].parameter_count >= 2;
            return true;
        }
    return false;
}

static bool list_activations(activation_list *list, const pd_layer *cell)
{
    return (is_kind(cell, "RNN") || list_activation(list, cell, "recurrent_activation")) &&
           list_activation(list, cell, "activation") &&
           (!is_kind(cell, "LSTM") || list_activation(list, cell, "activation"));
}

/* ONNX has the gates along the first axis, and an LSTM's in the order input, output, forget, candidate. */
static pd_value *onnx_gates(const pd_cell_run *run, pd_value *weights)
{
    if (!weights)
        return pd_filled(run->call->builder, PD_FLOAT32, PD_DIMS(unit_count(run) * (int64_t)gate_count(run->cell)), 0);
    weights = pd_move_axis(weights, -1, 0);
    if (!is_kind(run->cell, "LSTM"))
        return weights;
    return pd_concat(PD_VALUES(pd_part(weights, 0, 0, 4), pd_part(weights, 0, 3, 4), pd_part(weights, 0, 1, 4),
                               pd_part(weights, 0, 2, 4)),
                     0);
}

static pd_value *emit_operator(const pd_cell_run *run, pd_shape state_shape)
{
    pd_value *bias = pd_concat(PD_VALUES(onnx_gates(run, bias_of(run, 0)), onnx_gates(run, bias_of(run, 1))), 0);
    pd_value *inputs[7] = {run->sequence, pd_unsqueeze(onnx_gates(run, kernel_of(run, "kernel")), 0),
                           pd_unsqueeze(onnx_gates(run, kernel_of(run, "recurrent_kernel")), 0), pd_unsqueeze(bias, 0),
                           run->lengths};

    for (size_t i = 0; i < run->initial.count; i++)
        inputs[5 + i] = pd_unsqueeze(run->initial.at[i], 0);
    const pd_shape shape = pd_join_shapes(run->call->job, PD_DIMS(pd_dim(run->sequence, 0), 1), state_shape);
    pd_value *y = pd_emit(run->cell->type->op, PD_FLOAT32, shape, (pd_values){PD_COUNT(inputs), inputs});
    y->slot->producer->may_omit_outputs = true;
    if (resets_after(run->cell))
        pd_set_int(y, "linear_before_reset", true);
    return pd_set_int(y, "hidden_size", unit_count(run));
}

static pd_value *run_as_operator(const pd_cell_run *run, const activation_list *activations, pd_values *states)
{
    pd_value *y = emit_operator(run, pd_cell_state_shape(run));

    pd_set_texts(y, "activations", activations->count, activations->names);
    if (activations->alpha_count)
        pd_set_floats(y, "activation_alpha", activations->alpha_count, activations->alphas);
    if (activations->beta_count)
        pd_set_floats(y, "activation_beta", activations->beta_count, activations->betas);

    *states = (pd_values){0};
    for (size_t i = 0; i < pd_state_count(run->cell); i++) {
        pd_value *state = pd_squeeze(pd_emit_next_output(y, PD_FLOAT32, pd_subshape(y->shape, 1, y->shape.rank)), 0);

        /* ONNX leaves open what a sequence of no steps ends in. */
        if (run->lengths && run->initial.count)
            state = where_row(run->lengths, state, run->initial.at[i]);
        pd_push_value(run->call->job, states, state);
    }
    return pd_squeeze(y, 1);
}

pd_value *pd_run_cell(const pd_cell_run *run, pd_values *states)
{
    activation_list activations = {0};

    if (pd_as_number(pd_get(run->cell->config, "dropout"), 0) +
            pd_as_number(pd_get(run->cell->config, "recurrent_dropout"), 0) >
        0)
        pd_expect_inference(run->call);
    if (is_convolutional(run) || !list_activations(&activations, run->cell))
        return run_as_loop(run, states);
    return run_as_operator(run, &activations, states);
}

/* Called directly, a cell takes one step and returns its output and then its states. */
static pd_value *convert_cell(pd_call *call)
{
    const pd_values given = pd_tensors_in(pd_required(call, 1, "states"));
    pd_value *x = pd_input(call);
    size_t used = 0;

    pd_expect_rank(x, 2);
    for (size_t i = 0; i < pd_cell_count(call->layer); i++) {
        const pd_layer *cell = pd_cell_at(call->layer, i);
        pd_values states;

        if (used + pd_state_count(cell) > given.count)
            pd_refuse(call->job, "it is given too few states");

        const pd_cell_run run = {call, cell, pd_unsqueeze(x, 0), .initial = {pd_state_count(cell), given.at + used}};
        used += run.initial.count;
        pd_run_cell(&run, &states);
        x = states.at[0];
        for (size_t k = 0; k < states.count; k++)
            pd_push_value(call->job, &call->further_outputs, states.at[k]);
    }
    return x;
}

/* Keras always writes the activations, and their defaults depend on its version. */
static void declare_cell(pd_layer *cell)
{
    if (pd_is_none(pd_get(cell->config, "activation")) ||
        (!is_kind(cell, "RNN") && pd_is_none(pd_get(cell->config, "recurrent_activation"))))
        pd_refuse(cell->keras->job, "its configuration does not name its activations");
    pd_declare(cell, "kernel");
    pd_declare(cell, "recurrent_kernel");
    pd_declare_if(cell, "use_bias", "bias");
}

static void declare_stack(pd_layer *stack)
{
    pd_add_parts(stack, "cells", pd_get(stack->config, "cells"));
}

const pd_layer_type pd_cell_layers[] = {
    {"SimpleRNNCell", convert_cell, declare_cell, .op = "RNN"},
    {"GRUCell", convert_cell, declare_cell, .op = "GRU"},
    {"LSTMCell", convert_cell, declare_cell, .op = "LSTM"},
    {"StackedRNNCells", convert_cell, declare_stack, .op = "stack"},
    {0},
};
