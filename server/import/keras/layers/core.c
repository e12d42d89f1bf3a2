/* Dense layers, embeddings and masking. */
#include "import/keras/call.h"

static pd_value *convert_dense(pd_call *call)
{
    const pd_layer *layer = call->layer;
    pd_value *y = pd_project(pd_input(call), pd_variable_of(layer, "kernel", 2), pd_variable_of(layer, "bias", 1), 1);

    return pd_activate(call, layer, "activation", y);
}

static void declare_einsum_dense(pd_layer *layer)
{
    pd_declare(layer, "kernel");
    if (!pd_is_none(pd_get(layer->config, "bias_axes")))
        pd_declare(layer, "bias");
}

static pd_value *convert_einsum_dense(pd_call *call)
{
    const char *equation = pd_as_text(pd_required(call, PD_BY_NAME, "equation"), "");
    const pd_layer *layer = call->layer;
    pd_value *y =
        pd_einsum(equation, PD_VALUES(pd_input(call), pd_weights(layer, "kernel")), pd_weights(layer, "bias"));

    return pd_activate(call, layer, "activation", y);
}

static void declare_embedding(pd_layer *layer)
{
    pd_declare(layer, "embeddings");
    if (!pd_as_flag(pd_get(layer->config, "tie_weights"), true))
        pd_declare(layer, "reverse_embeddings");
}

static pd_value *convert_embedding(pd_call *call)
{
    pd_value *indices = pd_input_as_is(call);
    pd_value *rows = pd_gather(pd_variable_of(call->layer, "embeddings", 2), 0, indices);

    if (!pd_is_on(call, "mask_zero"))
        return rows;
    return pd_masked(rows, pd_unary("Not", pd_compare("Equal", indices, pd_literal(indices, 0))));
}

static pd_value *convert_reversible_embedding(pd_call *call)
{
    const double cap = pd_as_number(pd_option(call, "logit_soft_cap"), 0);
    pd_value *kernel = pd_variable_of(call->layer, "reverse_embeddings", 2);

    if (!pd_as_flag(pd_argument(call, 1, "reverse"), false))
        return convert_embedding(call);
    if (!kernel)
        kernel = pd_move_axis(pd_variable_of(call->layer, "embeddings", 2), 0, 1);
    pd_value *logits = pd_project(pd_input(call), kernel, NULL, 1);
    return cap == 0 ? logits : pd_scale(pd_unary("Tanh", pd_scale(logits, 1 / cap)), cap);
}

static pd_value *convert_masking(pd_call *call)
{
    pd_value *x = pd_input(call);
    pd_value *differs =
        pd_unary("Not", pd_compare("Equal", x, pd_literal(x, pd_as_number(pd_option(call, "mask_value"), 0))));
    pd_value *is_data = pd_reduce_logical("ReduceMax", differs, PD_AXIS(pd_axis(x, -1)), true);

    return pd_masked(pd_where(is_data, x, pd_literal(x, 0)), pd_squeeze(is_data, -1));
}

static pd_value *convert_identity(pd_call *call)
{
    return pd_return_all(call, pd_inputs(call));
}

const pd_layer_type pd_core_layers[] = {
    {"Dense", convert_dense, pd_declare_kernel_and_bias, PD_KEEPS_MASK},
    {"EinsumDense", convert_einsum_dense, declare_einsum_dense},
    {"Embedding", convert_embedding, declare_embedding, PD_SETS_MASK},
    {"ReversibleEmbedding", convert_reversible_embedding, declare_embedding, PD_SETS_MASK},
    {"Masking", convert_masking, NULL, PD_SETS_MASK},
    {"Identity", convert_identity, NULL, PD_KEEPS_MASK},
    {0},
};
