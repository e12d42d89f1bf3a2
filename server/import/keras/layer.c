#include "import/keras/layer.h"

#include <ctype.h>

const char *pd_snake_case(pd_job *job, const char *name)
{
    char *snake = pd_alloc(job, strlen(name) + 1, 2), *end = snake;

    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (end > snake && isupper(*c) && (islower(c[-1]) || islower(c[1])))
            *end++ = '_';
        *end++ = (char)tolower(*c);
    }
    return snake;
}

bool pd_is_builtin_module(const char *module)
{
    return pd_same(module, "keras") || pd_same(module, "tf_keras") || pd_starts_with(module, "keras.") ||
           pd_starts_with(module, "tf_keras.") || pd_starts_with(module, "tensorflow.");
}

/* Keras 3 lists its operations among the layers, and some, such as Add, share a layer's name. */
static const pd_layer_type *find_type(pd_layer *layer, const char *module)
{
    const bool may_be_function = pd_is_keras_3(layer->keras) && pd_is_none(pd_get(layer->config, "trainable"));
    pd_job *job = layer->keras->job;
    const pd_layer_type *type = may_be_function ? pd_find_function(pd_snake_case(job, layer->class_name)) : NULL;

    layer->is_function = type != NULL;
    if (!type && !strstr(module, ".ops."))
        type = pd_find_layer_type(layer->class_name);
    if (pd_same(layer->class_name, "Lambda"))
        pd_refuse(job, "a Lambda layer holds Python code, which predictd cannot run; " PD_EXPORT_ADVICE);
    if (*module && !pd_is_builtin_module(module))
        pd_refuse(job, "it is a custom class, whose code is not in the file; " PD_EXPORT_ADVICE);
    if (!type)
        pd_refuse(job, "it is %s; " PD_EXPORT_ADVICE,
                  *module ? "not supported" : "a custom class, or one that is not supported");
    return type;
}

/* These keep their weights in forms that would be misread as plain ones. */
static void refuse_quantized(const pd_layer *layer)
{
    const pd_item *policy = pd_get(layer->config, "dtype");
    const pd_item *name = policy->kind == PD_ITEM_DICT ? pd_get(pd_get(policy, "config"), "mode|name") : policy;
    const char *class_name = pd_as_text(pd_get(policy, "class_name"), "Policy");

    if (!pd_is_among(class_name, "Policy|PolicyV1|DTypePolicy|FloatDTypePolicy") ||
        strstr(pd_as_text(name, ""), "_from_"))
        pd_refuse(layer->keras->job, "it is quantized (%s); save the model as it was before model.quantize()",
                  pd_as_text(name, class_name));
}

/* An activation may be a layer, with weights of its own. */
static void declare_activation(pd_layer *layer, const char *key)
{
    const pd_item *spec = pd_get(layer->config, key);

    if (!pd_is_among(pd_as_text(pd_get(spec, "class_name"), "function"), "function|__lambda__"))
        pd_add_part(layer, key, pd_read_layer(layer->keras, spec));
}

static void declare(pd_layer *layer)
{
    if (layer->type->declare)
        layer->type->declare(layer);
    if (layer->variable_count + layer->part_count > 0)
        refuse_quantized(layer);
    declare_activation(layer, "activation");
    declare_activation(layer, "recurrent_activation");
    layer->is_declared = true;
}

/* A shared layer is written out in full each time, with an id. An archive may leave that off the first time. */
static pd_layer *find_shared(pd_layer *layer, const pd_item *spec)
{
    pd_keras *keras = layer->keras;
    const double id = pd_as_number(pd_get(spec, "shared_object_id"), 0);
    const char *identity = id == 0 ? layer->subject : pd_format(keras->job, "%.0f %s", id, layer->subject);
    pd_layer *earlier = id == 0 ? NULL : pd_map_get(&keras->layers, identity);

    if (id != 0 && !earlier && keras->is_archive)
        earlier = pd_map_get(&keras->layers, layer->subject);
    if (earlier && !earlier->is_declared)
        earlier = NULL; /* nothing contains itself */
    pd_map_put(keras->job, &keras->layers, identity, earlier ? earlier : layer);
    return earlier;
}

pd_layer *pd_read_layer(pd_keras *keras, const pd_item *spec)
{
    pd_job *job = keras->job;
    const char *outer_subject = job->subject;
    pd_layer *layer = PD_NEW(job, pd_layer, .keras = keras, .config = pd_get(spec, "config"));

    layer->class_name = pd_as_text(pd_get(spec, "class_name"), "");
    layer->name = pd_as_text(pd_get(spec, "name"), pd_as_text(pd_get(layer->config, "name"), "model"));
    layer->subject = pd_format(job, "layer \"%s\" (%s)", layer->name, layer->class_name);
    pd_layer *shared = find_shared(layer, spec);
    if (shared)
        return shared;

    job->subject = layer->subject;
    layer->is_trainable = pd_as_flag(pd_get(layer->config, "trainable"), true);
    layer->type = find_type(layer, pd_as_text(pd_get(spec, "module"), ""));
    declare(layer);
    job->subject = outer_subject;
    return layer;
}

pd_layer *pd_new_layer(const pd_layer *owner, const pd_layer_type *type, const pd_item *config)
{
    pd_layer *layer = PD_NEW(owner->keras->job, pd_layer, .keras = owner->keras, .type = type, .name = owner->name,
                             .class_name = type->names, .subject = owner->subject, .config = config,
                             .is_trainable = owner->is_trainable);

    declare(layer);
    return layer;
}

void pd_declare(pd_layer *layer, const char *name)
{
    PD_APPEND(layer->keras->job, layer->variables, layer->variable_count, (pd_variable){name, .is_trained = true});
}

void pd_declare_untrained(pd_layer *layer, const char *name)
{
    PD_APPEND(layer->keras->job, layer->variables, layer->variable_count, (pd_variable){name});
}

void pd_declare_if(pd_layer *layer, const char *flag, const char *name)
{
    if (pd_as_flag(pd_get(layer->config, flag), true))
        pd_declare(layer, name);
}

void pd_declare_kernel_and_bias(pd_layer *layer)
{
    pd_declare(layer, "kernel");
    pd_declare_if(layer, "use_bias", "bias");
}

void pd_add_part(pd_layer *layer, const char *path, pd_layer *part)
{
    pd_job *job = layer->keras->job;

    layer->levels_inside = PD_MAX(layer->levels_inside, 1 + part->levels_inside);
    layer->layers_inside += 1 + part->layers_inside;
    pd_check_nesting(job, layer->levels_inside, "layers");
    pd_check_nodes(job, layer->layers_inside, "layers");
    PD_APPEND(job, layer->parts, layer->part_count, (pd_layer_part){path, pd_none(), part});
}

void pd_add_parts(pd_layer *layer, const char *folder, const pd_item *specs)
{
    pd_job *job = layer->keras->job;

    if (specs->kind != PD_ITEM_LIST || specs->count == 0)
        pd_refuse(job, "its configuration lists no %s; if it is a subclass, " PD_EXPORT_ADVICE, folder);
    for (size_t i = 0; i < specs->count; i++) {
        pd_layer *part = pd_read_layer(layer->keras, &specs->items[i]);
        const char *class_name = pd_copy(job, part->type->names, strcspn(part->type->names, "|"));
        const char *path = pd_format(job, "%s/%s", folder, pd_snake_case(job, class_name));

        pd_add_part(layer, path, part);
        layer->parts[layer->part_count - 1].spec = &specs->items[i];
    }
}

pd_layer *pd_part_at(const pd_layer *layer, const char *path)
{
    for (size_t i = 0; i < layer->part_count; i++)
        if (pd_same(layer->parts[i].path, path))
            return layer->parts[i].layer;
    return NULL;
}

pd_value *pd_weights(const pd_layer *layer, const char *name)
{
    for (size_t i = 0; i < layer->variable_count; i++)
        if (pd_same(layer->variables[i].name, name))
            return layer->variables[i].value;
    return NULL;
}
