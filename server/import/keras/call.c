#include "import/keras/call.h"

/* What Keras and TensorFlow call the first parameter of their layers and functions. */
#define FIRST_PARAMETER \
    "inputs|input|self|x|x1|a|data|query|sequences|tensor|input_tensor|features|logits|xs|values|images"

pd_item *pd_option(pd_call *call, const char *keys)
{
    pd_item *keyword = pd_get(&call->keywords, keys);

    if (pd_is_none(keyword))
        return pd_get(call->config, keys);
    keyword->is_read = true;
    return keyword;
}

bool pd_is_on(pd_call *call, const char *keys)
{
    return pd_as_flag(pd_option(call, keys), false);
}

pd_axes pd_axes_or_last(pd_call *call, const pd_value *x)
{
    const bool is_flattened = call->layer->is_function; /* keras.ops always records the axis, and None means all */

    return pd_as_axes(pd_option(call, "axis"), x, is_flattened ? PD_AXES(0, x->shape.rank) : PD_AXIS(pd_axis(x, -1)));
}

pd_item *pd_argument(pd_call *call, size_t position, const char *keys)
{
    pd_item *argument = pd_at(&call->arguments, position);

    if (pd_is_none(argument))
        return pd_option(call, keys);
    argument->is_read = true;
    return argument;
}

pd_item *pd_required(pd_call *call, size_t position, const char *keys)
{
    pd_item *argument = pd_argument(call, position, keys);

    if (pd_is_none(argument))
        pd_refuse(call->job, "\"%.*s\" is missing", (int)strcspn(keys, "|"), keys);
    return argument;
}

pd_value *pd_operand(pd_call *call, size_t position, const char *keys)
{
    return pd_as_value(pd_required(call, position, keys), call->builder);
}

pd_item *pd_first_argument(pd_call *call)
{
    return pd_required(call, 0, FIRST_PARAMETER);
}

pd_values pd_inputs(pd_call *call)
{
    const pd_values inputs = pd_tensors_in(pd_first_argument(call));

    if (inputs.count == 0)
        pd_refuse(call->job, "it is called without a tensor");
    return inputs;
}

pd_value *pd_first_operand(pd_call *call)
{
    return pd_as_value(pd_first_argument(call), call->builder);
}

pd_value *pd_input_as_is(pd_call *call)
{
    const pd_item *first = pd_first_argument(call);

    if (first->kind == PD_ITEM_LIST && pd_tensors_in(first).count > 1)
        pd_refuse(call->job, "it takes one input, but is given %zu", pd_tensors_in(first).count);
    return pd_tensors_in(first).count == 1 ? pd_inputs(call).at[0] : pd_first_operand(call);
}

pd_value *pd_input(pd_call *call)
{
    return pd_float(pd_input_as_is(call));
}

pd_value *pd_input_mask(pd_call *call, size_t index)
{
    const pd_item *given = pd_option(call, "mask");

    if (call->inputs.count == 0)
        call->inputs = pd_inputs(call);
    if (pd_is_none(given))
        return index < call->inputs.count ? call->inputs.at[index]->mask : NULL;
    if (given->kind == PD_ITEM_LIST)
        given = pd_at(given, index);
    pd_value *mask = pd_as_value(given, call->builder);
    return mask ? pd_cast(mask, PD_BOOL) : NULL;
}

pd_value *pd_masked(const pd_value *value, pd_value *mask)
{
    pd_value *copy = pd_copy(pd_job_of(value), value, sizeof *value);

    copy->mask = mask;
    return copy;
}

void pd_expect_rank(const pd_value *x, size_t rank)
{
    if (x->shape.rank != rank)
        pd_refuse(pd_job_of(x), "it needs a tensor of %zu dimensions, but has one of shape %s", rank,
                  pd_describe_shape(pd_job_of(x), x->shape));
}

pd_value *pd_variable_of(const pd_layer *layer, const char *name, size_t rank)
{
    pd_value *value = pd_weights(layer, name);

    if (value)
        pd_expect_rank(value, rank);
    return value;
}

bool pd_is_channels_first(pd_call *call)
{
    const char *format = pd_as_text(pd_option(call, "data_format"), "channels_last");

    /* The last of each list is the one before it in Base64, as TensorFlow's graphs hold it. */
    if (!pd_is_among(format, "channels_last|NHWC|TkhXQw==|channels_first|NCHW|TkNIVw=="))
        pd_refuse_option(call, "data_format", format);
    return pd_is_among(format, "channels_first|NCHW|TkNIVw==");
}

void pd_expect_inference(const pd_call *call)
{
    if (call->is_training)
        pd_refuse(
            call->job,
            "it is called with training=True, and predictd runs inference only; build the model without that argument");
}

noreturn void pd_refuse_option(pd_call *call, const char *key, const char *value)
{
    pd_refuse(call->job, "%s=%s is not supported; " PD_EXPORT_ADVICE, key, value);
}

pd_value *pd_return_all(pd_call *call, pd_values outputs)
{
    if (outputs.count == 0)
        pd_refuse(call->job, "it has no outputs");
    for (size_t i = 1; i < outputs.count; i++)
        pd_push_value(call->job, &call->further_outputs, outputs.at[i]);
    return outputs.at[0];
}

static void refuse_unread_arguments(pd_call *call)
{
    for (size_t i = 0; i < call->arguments.count; i++)
        if (!call->arguments.items[i].is_read && !pd_is_none(&call->arguments.items[i]))
            pd_refuse(call->job, "its argument number %zu is not supported; " PD_EXPORT_ADVICE, i + 1);
    for (size_t i = 0; i < call->keywords.count; i++) {
        const pd_item *keyword = &call->keywords.items[i];
        const bool is_off = pd_is_none(keyword) || (keyword->kind == PD_ITEM_BOOL && keyword->number == 0);

        if (!keyword->is_read && !is_off && !pd_is_among(keyword->key, "name|mask"))
            pd_refuse(call->job, "its argument \"%s\" is not supported; " PD_EXPORT_ADVICE, keyword->key);
    }
}

/* Each output is a value of its own, so that its mask is nobody else's. */
static pd_values collect_outputs(pd_call *call, pd_value *first)
{
    const pd_masking masking = call->type->masking;
    const bool keeps = masking == PD_KEEPS_MASK || (masking == PD_KEEPS_MASK_IN_KERAS_3 && pd_is_keras_3(call->keras));
    pd_values outputs = {0};

    for (size_t i = 0; i <= call->further_outputs.count; i++) {
        const pd_value *output = i == 0 ? first : call->further_outputs.at[i - 1];
        pd_value *mask = masking == PD_SETS_MASK ? output->mask : keeps ? pd_input_mask(call, i) : NULL;

        pd_push_value(call->job, &outputs, pd_masked(output, mask));
    }
    return outputs;
}

static void push_items(pd_job *job, pd_item *to, const pd_item *from)
{
    for (size_t i = 0; from->kind == to->kind && i < from->count; i++)
        pd_push_item(job, to, from->items[i]);
}

pd_values pd_call_layer(const pd_call *caller, pd_layer *layer, pd_item arguments, pd_item keywords)
{
    pd_keras *keras = layer->keras;
    pd_call call = {keras->job,
                    keras->builder,
                    keras,
                    layer,
                    layer->type,
                    layer->is_function ? pd_none() : layer->config,
                    .arguments = {PD_ITEM_LIST},
                    .keywords = {PD_ITEM_DICT}};

    push_items(call.job, &call.arguments, &arguments);
    push_items(call.job, &call.keywords, &keywords);
    if (layer->is_function)
        push_items(call.job, &call.keywords, layer->config);
    call.job->subject = layer->subject;
    call.builder->label = layer->name;
    pd_check_nodes(call.job, ++keras->call_count, "calls of layers");
    call.is_training = pd_as_flag(pd_option(&call, "training"), false) || (caller && caller->is_training);

    const pd_values outputs = collect_outputs(&call, call.type->convert(&call));
    refuse_unread_arguments(&call);
    if (caller) {
        call.job->subject = caller->layer->subject;
        call.builder->label = caller->layer->name;
    }
    return outputs;
}

pd_values pd_apply_layer(const pd_call *caller, pd_layer *layer, pd_values inputs)
{
    pd_item first = inputs.count == 1 ? pd_tensor_item(inputs.at[0]) : pd_tensor_list(layer->keras->job, inputs);

    return pd_call_layer(caller, layer, PD_ONE_ARGUMENT(&first), *pd_none());
}

static const pd_layer_type *find_activation(pd_job *job, const pd_item *spec)
{
    const char *module = pd_as_text(pd_get(spec, "module"), "builtins");

    if (pd_same(pd_as_text(pd_get(spec, "class_name"), ""), "__lambda__"))
        pd_refuse(job, "its activation is a Python lambda, which predictd cannot run; " PD_EXPORT_ADVICE);

    /* Without a module, Keras itself takes a name for its own activation if it has one. */
    const char *name = pd_as_text(spec->kind == PD_ITEM_DICT ? pd_get(spec, "config") : spec, "linear");
    const pd_layer_type *type = pd_is_builtin_module(module)  ? pd_find_function(name)
                                : pd_same(module, "builtins") ? pd_find_activation(name)
                                                              : NULL;
    if (!type)
        pd_refuse(job, "its activation \"%s\" is a custom function, whose code is not in the file; " PD_EXPORT_ADVICE,
                  name);
    return type;
}

pd_value *pd_activate(const pd_call *call, const pd_layer *layer, const char *key, pd_value *x)
{
    const pd_item *spec = pd_get(layer->config, key);
    pd_layer *activation = pd_part_at(layer, key);

    if (!activation)
        activation = pd_new_layer(layer, find_activation(call->job, spec), spec);
    return pd_apply_layer(call, activation, PD_VALUES(x)).at[0];
}
