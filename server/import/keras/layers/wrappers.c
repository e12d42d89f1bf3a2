/* Layers that call another layer. */
#include "import/keras/layers/recurrent.h"

static pd_layer *read_inner(pd_layer *layer, const char *key)
{
    return pd_read_layer(layer->keras, pd_get(layer->config, key));
}

static void declare_wrapper(pd_layer *layer)
{
    pd_add_part(layer, "layer", read_inner(layer, "layer"));
}

static bool has_own_backward_layer(const pd_layer *layer)
{
    return !pd_is_none(pd_get(layer->config, "backward_layer"));
}

static void declare_bidirectional(pd_layer *layer)
{
    pd_add_part(layer, "forward_layer", read_inner(layer, "layer"));
    pd_add_part(layer, "backward_layer", read_inner(layer, has_own_backward_layer(layer) ? "backward_layer" : "layer"));
    if (layer->parts[0].layer == layer->parts[1].layer)
        pd_refuse(layer->keras->job, "its two directions are one shared layer, which is not supported");
}

static bool forward_flag(const pd_call *call, const char *key)
{
    return pd_as_flag(pd_get(call->layer->parts[0].layer->config, key), false);
}

/* Direction 0 is forward and 1 is backward. */
static pd_values call_direction(pd_call *call, size_t direction)
{
    pd_job *job = call->job;
    const pd_values states = pd_initial_states(call);
    const size_t half = states.count / 2;
    pd_item x = pd_tensor_item(pd_masked(pd_inputs(call).at[0], NULL)), keywords = {PD_ITEM_DICT};

    pd_put_item(job, &keywords, "mask", pd_tensor_item(pd_sequence_mask(call)));
    pd_put_item(job, &keywords, "initial_state", pd_tensor_list(job, (pd_values){half, states.at + direction * half}));
    pd_put_item(job, &keywords, "zero_output_for_mask",
                pd_number_item(job, PD_ITEM_BOOL, forward_flag(call, "return_sequences")));
    if (direction == 1 && !has_own_backward_layer(call->layer))
        pd_put_item(job, &keywords, "go_backwards",
                    pd_number_item(job, PD_ITEM_BOOL, !forward_flag(call, "go_backwards")));
    return pd_call_layer(call, call->layer->parts[direction].layer, PD_ONE_ARGUMENT(&x), keywords);
}

static pd_value *merge_directions(pd_call *call, const char *mode, pd_value *forward, pd_value *backward)
{
    if (pd_same(mode, "concat"))
        return pd_concat(PD_VALUES(forward, backward), -1);
    if (pd_same(mode, "mul"))
        return pd_mul(forward, backward);
    if (!pd_is_among(mode, "sum|ave"))
        pd_refuse_option(call, "merge_mode", mode);
    return pd_scale(pd_add(forward, backward), pd_same(mode, "ave") ? 0.5 : 1);
}

static pd_value *convert_bidirectional(pd_call *call)
{
    const pd_values results[] = {call_direction(call, 0), call_direction(call, 1)};
    const char *mode = pd_as_text(pd_option(call, "merge_mode"), NULL);
    const bool is_sequence = forward_flag(call, "return_sequences");
    pd_value *mask = is_sequence ? pd_mask_passed_on(call) : NULL;
    const int64_t time_axis = forward_flag(call, "time_major") ? 0 : 1;
    pd_value *forward = results[0].at[0];
    pd_value *backward = is_sequence ? pd_flip(results[1].at[0], time_axis) : results[1].at[0];

    if (!mode)
        pd_push_value(call->job, &call->further_outputs, pd_masked(backward, mask));
    pd_return_all(call, results[0]);
    pd_return_all(call, results[1]);
    return pd_masked(mode ? merge_directions(call, mode, forward, backward) : forward, mask);
}

/* The inverse of merging the batch and time axes of `sequence`. */
static pd_value *split_steps(pd_value *y, const pd_value *sequence)
{
    return pd_reshape(
        y, pd_join_shapes(pd_job_of(y), pd_subshape(sequence->shape, 0, 2), pd_subshape(y->shape, 1, y->shape.rank)));
}

static pd_value *distributed_mask(pd_call *call, pd_value *inner_mask, const pd_value *sequence)
{
    pd_value *mask = pd_input_mask(call, 0);

    if (pd_is_keras_3(call->keras))
        return pd_mask_passed_on(call);
    if (inner_mask)
        return split_steps(inner_mask, sequence);
    return mask && mask->shape.rank > 2 ? pd_reduce_logical("ReduceMax", mask, PD_AXES(2, mask->shape.rank), false)
                                        : mask;
}

/* Time joins the batch, except for Dense, which takes any number of leading axes. */
static pd_value *convert_time_distributed(pd_call *call)
{
    pd_layer *inner = pd_part_at(call->layer, "layer");
    const pd_values inputs = pd_inputs(call);
    pd_values merged = {0}, outputs = {0};

    if (pd_same(inner->class_name, "Dense") && !pd_part_at(inner, "activation"))
        return pd_masked(pd_apply_layer(call, inner, inputs).at[0], pd_mask_passed_on(call));
    for (size_t i = 0; i < inputs.count; i++) {
        pd_value *mask = pd_input_mask(call, i);

        mask = mask && mask->shape.rank > 2 ? pd_merge_axes(mask, 0, 2) : NULL;
        pd_push_value(call->job, &merged, pd_masked(pd_merge_axes(inputs.at[i], 0, 2), mask));
    }
    const pd_values results = pd_apply_layer(call, inner, merged);
    for (size_t i = 0; i < results.count; i++)
        pd_push_value(call->job, &outputs,
                      pd_masked(split_steps(results.at[i], inputs.at[0]),
                                distributed_mask(call, results.at[i]->mask, inputs.at[0])));
    return pd_return_all(call, outputs);
}

/* It rescales the kernel in place during training, so the saved kernel is the one to use. */
static pd_value *convert_spectral(pd_call *call)
{
    pd_expect_inference(call);
    return pd_apply_layer(call, pd_part_at(call->layer, "layer"), pd_inputs(call)).at[0];
}

static void declare_spectral(pd_layer *layer)
{
    if (layer->keras->is_archive)
        pd_declare(layer, "kernel"); /* a second copy of the inner layer's */
    pd_declare_untrained(layer, "vector_u");
    declare_wrapper(layer);
}

const pd_layer_type pd_wrapper_layers[] = {
    {"Bidirectional", convert_bidirectional, declare_bidirectional, PD_SETS_MASK},
    {"TimeDistributed", convert_time_distributed, declare_wrapper, PD_SETS_MASK},
    {"SpectralNormalization", convert_spectral, declare_spectral},
    {0},
};
