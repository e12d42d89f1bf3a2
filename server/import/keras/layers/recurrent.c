/* Layers that run cells over a sequence.
 *
 * Keras skips masked steps wherever they lie; ONNX knows only lengths. So the
 * steps that are data are moved to the front, and the outputs put back after. */
#include "import/keras/layers/recurrent.h"

#include "import/keras/layers/cells.h"
#include "import/keras/layers/window.h"

/* Keras 2 lists them after the sequence. */
pd_values pd_initial_states(pd_call *call)
{
    const pd_values named = pd_tensors_in(pd_argument(call, 1, "initial_state")), inputs = pd_inputs(call);

    return named.count ? named : (pd_values){inputs.count - 1, inputs.at + 1};
}

/* Keras 3 hands a layer its input's mask only if that input is its one tensor argument. */
pd_value *pd_sequence_mask(pd_call *call)
{
    const bool is_withheld =
        pd_is_keras_3(call->keras) && pd_initial_states(call).count > 0 && pd_is_none(pd_option(call, "mask"));

    return is_withheld ? NULL : pd_input_mask(call, 0);
}

pd_value *pd_mask_passed_on(pd_call *call)
{
    return call->keras->version >= PD_RECURRENCE_DROPS_MASKS ? NULL : pd_input_mask(call, 0);
}

/* For each row and step, the step of x that `steps` names. */
static pd_value *pick_steps(pd_value *x, pd_value *steps)
{
    return pd_set_int(pd_emit("GatherND", x->dtype, x->shape, PD_VALUES(x, pd_unsqueeze(steps, -1))), "batch_dims", 1);
}

static pd_value *pack(pd_value *x, pd_value *mask)
{
    pd_value *data_first;

    pd_top_k(pd_float(mask), pd_dim(x, 1), &data_first);
    return pick_steps(x, data_first);
}

/* A masked step repeats the output before it, or is zero. */
static pd_value *unpack(pd_value *y, pd_value *mask, bool zeroes_masked)
{
    pd_value *seen = pd_cumsum(pd_cast(mask, PD_INT64), 1);
    pd_value *latest = pick_steps(y, pd_clip(pd_shift(seen, -1), pd_literal(seen, 0), NULL));

    return pd_where(pd_align(zeroes_masked ? mask : seen, PD_AXES(0, 2), y->shape.rank), latest, pd_literal(y, 0));
}

/* Between the layer's order of axes and the cells', for a state and for a sequence. */
static pd_value *state_inwards(pd_call *call, pd_value *state)
{
    return pd_channels_first(call, pd_float(state));
}

static pd_value *sequence_inwards(pd_call *call, pd_value *x)
{
    return pd_move_axis(pd_is_channels_first(call) ? x : pd_move_axis(x, -1, 2), 1, 0);
}

static pd_value *sequence_outwards(pd_call *call, pd_value *y)
{
    return pd_move_axis(pd_is_channels_first(call) ? y : pd_move_axis(y, 2, -1), 0, 1);
}

/* A stateful layer's states become inputs and outputs of the model. */
static pd_value *add_state_input(const pd_cell_run *run)
{
    pd_call *call = run->call;
    pd_shape shape = pd_channels_back(call, pd_filled(call->builder, PD_FLOAT32, pd_cell_state_shape(run), 0))->shape;

    if (shape.dims[0] != call->keras->batch)
        pd_refuse(call->job, "it is stateful, but its first axis is not the model's batch");
    const char *name = pd_format(call->job, "%s_%s", call->layer->name, run->initial.count ? "c" : "h");
    pd_value *input = pd_add_input(call->builder, name, PD_FLOAT32, shape);
    pd_push_value(call->job, &call->keras->states_in, input);
    return input;
}

static bool is_stateful(pd_call *call)
{
    if (!pd_is_on(call, "stateful"))
        return false;
    if (call->layer->has_state || pd_initial_states(call).count > 0)
        pd_refuse(call->job, "a stateful layer that is called twice, or with an initial state, is not supported");
    return call->layer->has_state = true;
}

/* Runs each cell of the stack over the whole sequence. Sets `last` to the top cell's last output. */
static pd_value *run_cells(pd_cell_run run, pd_values *states, pd_value **last)
{
    pd_call *call = run.call;
    const pd_layer *stack = pd_part_at(call->layer, "cell");
    const pd_values given = pd_initial_states(call);
    const bool keeps_state = is_stateful(call);

    for (size_t i = 0; i < pd_cell_count(stack); i++) {
        pd_values ended;

        run.cell = pd_cell_at(stack, i);
        run.initial = (pd_values){0};
        if (given.count > 0 && states->count + pd_state_count(run.cell) > given.count)
            pd_refuse(call->job, "it is given too few initial states");
        for (size_t k = 0; (keeps_state || given.count > 0) && k < pd_state_count(run.cell); k++)
            pd_push_value(call->job, &run.initial,
                          state_inwards(call, keeps_state ? add_state_input(&run) : given.at[states->count + k]));
        run.sequence = pd_run_cell(&run, &ended);
        *last = pd_channels_back(call, ended.at[0]);
        for (size_t k = 0; k < ended.count; k++)
            pd_push_value(call->job, states, pd_channels_back(call, ended.at[k]));
    }
    for (size_t i = 0; keeps_state && i < states->count; i++)
        pd_push_value(call->job, &call->keras->states_out, states->at[i]);
    return run.sequence;
}

static pd_value *recur(pd_call *call, pd_value *x, pd_value *mask, pd_values *states)
{
    const bool zeroes_masked = pd_is_on(call, "zero_output_for_mask");
    const bool starts_at_zero = pd_initial_states(call).count == 0 && !pd_is_on(call, "stateful");
    pd_value *lengths = mask ? pd_reduce("ReduceSum", mask, PD_AXIS(1), false) : NULL, *last = NULL;
    pd_value *y =
        run_cells((pd_cell_run){call, NULL, sequence_inwards(call, mask ? pack(x, mask) : x), lengths}, states, &last);

    y = sequence_outwards(call, y);
    if (mask)
        y = unpack(y, mask, zeroes_masked);
    if (pd_is_on(call, "return_sequences"))
        return y;
    return mask && (zeroes_masked || !starts_at_zero) ? pd_index(y, 1, -1) : last;
}

/* Between a sequence or mask of a layer that has time first and one with the batch first, either way. */
static pd_value *swap_if_time_major(pd_call *call, pd_value *x)
{
    return x && pd_is_on(call, "time_major") ? pd_move_axis(x, 0, 1) : x;
}

static pd_value *convert_recurrent(pd_call *call)
{
    pd_value *x = swap_if_time_major(call, pd_float(pd_inputs(call).at[0]));
    pd_value *mask = swap_if_time_major(call, pd_sequence_mask(call));
    pd_values states = {0};

    pd_expect_rank(x, call->type->rank + 3);
    if (mask && mask->shape.rank == 3)
        mask = pd_squeeze(mask, 2);
    if (mask)
        pd_expect_rank(mask, 2);
    if (pd_is_on(call, "go_backwards")) {
        x = pd_flip(x, 1);
        mask = mask ? pd_flip(mask, 1) : NULL;
    }
    pd_value *y = recur(call, x, mask, &states);
    for (size_t i = 0; pd_is_on(call, "return_state") && i < states.count; i++)
        pd_push_value(call->job, &call->further_outputs, pd_masked(states.at[i], NULL));
    if (!pd_is_on(call, "return_sequences"))
        return pd_masked(y, NULL);
    return pd_masked(swap_if_time_major(call, y), pd_mask_passed_on(call));
}

/* The layer's configuration is its cell's too. */
static void declare_own_cell(pd_layer *layer)
{
    pd_add_part(layer, "cell", pd_new_layer(layer, pd_find_layer_type(layer->type->op), layer->config));
}

/* cuDNN has one kind of each cell, so the file does not describe it. */
static void declare_cudnn_cell(pd_layer *layer)
{
    char json[] = "{\"activation\": \"tanh\", \"recurrent_activation\": \"sigmoid\", "
                  "\"reset_after\": true, \"" PD_CUDNN_LAYOUT "\": true}";
    const pd_item *config = pd_parse_json(layer->keras->job, (pd_bytes){(uint8_t *)json, sizeof json - 1});

    pd_add_part(layer, "cell", pd_new_layer(layer, pd_find_layer_type(layer->type->op), config));
}

static void declare_given_cell(pd_layer *layer)
{
    pd_add_part(layer, "cell", pd_read_layer(layer->keras, pd_get(layer->config, "cell")));
}

const pd_layer_type pd_recurrent_layers[] = {
    {"SimpleRNN", convert_recurrent, declare_own_cell, PD_SETS_MASK, "SimpleRNNCell"},
    {"GRU", convert_recurrent, declare_own_cell, PD_SETS_MASK, "GRUCell"},
    {"LSTM", convert_recurrent, declare_own_cell, PD_SETS_MASK, "LSTMCell"},
    {"CuDNNGRU", convert_recurrent, declare_cudnn_cell, PD_SETS_MASK, "GRUCell"},
    {"CuDNNLSTM", convert_recurrent, declare_cudnn_cell, PD_SETS_MASK, "LSTMCell"},
    {"RNN", convert_recurrent, declare_given_cell, PD_SETS_MASK},
    {"ConvLSTM1D", convert_recurrent, declare_own_cell, PD_SETS_MASK, "LSTMCell", 1},
    {"ConvLSTM2D", convert_recurrent, declare_own_cell, PD_SETS_MASK, "LSTMCell", 2},
    {"ConvLSTM3D", convert_recurrent, declare_own_cell, PD_SETS_MASK, "LSTMCell", 3},
    {0},
};
