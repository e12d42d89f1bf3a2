/* Models, which are layers made of layers. */
#include "import/keras/model.h"

#include "import/keras/wiring.h"

static bool is_functional(const pd_layer *model)
{
    return !pd_is_none(pd_get(model->config, "input_layers"));
}

static bool is_input_layer(const pd_layer *layer)
{
    return pd_same(layer->class_name, "InputLayer");
}

static pd_port read_port(const pd_layer *layer, const char *name, const pd_item *shape)
{
    if (pd_as_flag(pd_get(layer->config, "ragged"), false))
        pd_refuse(layer->keras->job, "its input \"%s\" is ragged; pad it to a regular array", name);
    return (pd_port){name, pd_as_dtype(pd_get(layer->config, "dtype"), PD_FLOAT32), .shape = pd_as_shape(shape)};
}

static const pd_item *declared_shape(const pd_layer *layer)
{
    return pd_get(layer->config, "batch_shape|batch_input_shape");
}

static pd_ports functional_inputs(const pd_layer *model)
{
    pd_job *job = model->keras->job;
    const pd_references entries = pd_references_in(job, pd_get(model->config, "input_layers"));
    pd_ports ports = {0};
    pd_map layers = {0};

    for (size_t i = 0; i < model->part_count; i++)
        pd_map_put(job, &layers, model->parts[i].layer->name, model->parts[i].layer);
    for (size_t i = 0; i < entries.count; i++) {
        const pd_layer *layer = pd_map_get(&layers, entries.at[i].layer);

        if (!layer || !is_input_layer(layer))
            pd_refuse(job, "its input \"%s\" is not an input layer", entries.at[i].layer);
        PD_APPEND(job, ports.at, ports.count,
                  read_port(layer, entries.at[i].key ? entries.at[i].key : layer->name, declared_shape(layer)));
    }
    return ports;
}

pd_ports pd_model_inputs(const pd_layer *model)
{
    pd_job *job = model->keras->job;
    const pd_layer *first = model->parts[0].layer;
    const pd_item *shape =
        pd_is_none(declared_shape(first)) ? pd_get(model->config, "build_input_shape") : declared_shape(first);

    if (is_functional(model))
        return functional_inputs(model);
    if (pd_is_none(shape))
        return pd_is_among(first->class_name, "Sequential|Functional|Model") ? pd_model_inputs(first) : (pd_ports){0};

    const pd_port port =
        read_port(first, is_input_layer(first) ? first->name : pd_format(job, "%s_input", first->name), shape);
    return (pd_ports){1, pd_copy(job, &port, sizeof port)};
}

const char *pd_model_output_name(const pd_layer *model, size_t index)
{
    const pd_references exits = pd_references_in(model->keras->job, pd_get(model->config, "output_layers"));

    if (index >= exits.count)
        return model->parts[model->part_count - 1].layer->name;
    return exits.at[index].key ? exits.at[index].key : exits.at[index].layer;
}

/* As Keras does, gives an input the declared type, and adds or removes a last axis of 1. */
static pd_value *conform(pd_value *input, const pd_port *port)
{
    pd_value *x = pd_cast(input, port->dtype);

    if (x->shape.rank == port->shape.rank + 1 && pd_dim(x, -1) == 1)
        x = pd_squeeze(x, -1);
    else if (x->shape.rank + 1 == port->shape.rank && port->shape.dims[x->shape.rank] == 1)
        x = pd_unsqueeze(x, -1);
    return x;
}

static pd_values conformed_inputs(pd_call *call)
{
    const pd_values given = pd_inputs(call);
    const pd_ports ports = pd_model_inputs(call->layer);
    pd_values inputs = {0};

    if (is_functional(call->layer) && given.count != ports.count)
        pd_refuse(call->job, "it has %zu inputs, but is called with %zu", ports.count, given.count);
    for (size_t i = 0; i < given.count; i++) {
        pd_value *mask = pd_input_mask(call, i);
        pd_value *x = given.count == ports.count ? conform(given.at[i], &ports.at[i]) : given.at[i];

        pd_push_value(call->job, &inputs, x == given.at[i] && x->mask == mask ? x : pd_masked(x, mask));
    }
    return inputs;
}

static pd_value *convert_functional(pd_call *call)
{
    return pd_return_all(call, pd_run_wiring(call, conformed_inputs(call)));
}

static pd_value *convert_sequential(pd_call *call)
{
    pd_values values = conformed_inputs(call);

    for (size_t i = 0; i < call->layer->part_count; i++)
        values = pd_apply_layer(call, call->layer->parts[i].layer, values);
    return pd_return_all(call, values);
}

/* Before Keras 2.2.3 a Sequential model's configuration is the bare list. */
static void declare_layers(pd_layer *model)
{
    pd_add_parts(model, "layers",
                 model->config->kind == PD_ITEM_LIST ? model->config : pd_get(model->config, "layers"));
}

static pd_value *convert_input_layer(pd_call *call)
{
    return pd_input_as_is(call);
}

const pd_layer_type pd_model_layers[] = {
    {"Functional|Model", convert_functional, declare_layers, PD_SETS_MASK},
    {"Sequential", convert_sequential, declare_layers, PD_SETS_MASK},
    {"Pipeline", convert_sequential, declare_layers, PD_SETS_MASK},
    {"InputLayer", convert_input_layer, NULL, PD_KEEPS_MASK},
    {0},
};
