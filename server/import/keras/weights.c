#include "import/keras/weights.h"

typedef struct {
    pd_job *job;
    pd_hdf5 *file;
    pd_map paths; /* from the usual spelling to the file's */
    pd_map taken;
} archive;

static noreturn void refuse_count(const pd_layer *layer, size_t found, size_t expected)
{
    layer->keras->job->subject = layer->subject;
    pd_refuse(layer->keras->job, "the file has %zu arrays of weights for it, where its configuration calls for %zu",
              found, expected);
}

/* Windows leaves backslashes in paths, some versions keep parts in private attributes, and some rename "layers". */
static const char *usual_spelling(pd_job *job, const char *path)
{
    char *rest = pd_format(job, "%s", path), *usual = pd_alloc(job, strlen(path) + 2, 1), *end = usual;

    while (rest) {
        const char *name = strsep(&rest, "/\\");

        name += strspn(name, "_");
        *end++ = '/';
        end = stpcpy(end, pd_same(name, "layer_checkpoint_dependencies") ? "layers" : name);
    }
    return usual;
}

static const char *find_variable(const archive *a, const char *path, size_t index)
{
    return pd_map_get(&a->paths, pd_format(a->job, "%s/vars/%zu", path, index));
}

static void load_variables(archive *a, pd_layer *layer, const char *path)
{
    size_t found = 0;

    while (find_variable(a, path, found))
        found++;
    if (found != layer->variable_count)
        refuse_count(layer, found, layer->variable_count);
    a->job->subject = layer->subject;
    layer->keras->builder->label = layer->name;
    for (size_t i = 0; i < found; i++)
        layer->variables[i].value = pd_hdf5_array(a->file, find_variable(a, path, i), layer->keras->builder);
}

/* Parts of one class are numbered: dense, dense_1 and so on. */
static const char *next_path(archive *a, const char *owner, const pd_layer_part *part)
{
    return pd_map_unique(a->job, &a->taken, pd_format(a->job, "%s/%s", owner, part->path));
}

static void expect_no_weights(archive *a, const char *path, const pd_layer *layer)
{
    if (pd_map_get(&a->paths, path))
        pd_refuse(a->job, "two layers named \"%s\" cannot be told apart; give them different names", layer->name);
}

/* A shared layer is stored where it first occurs. Keras 3 numbers it again where it recurs, Keras 2 does not. */
static void load_by_path(archive *a, pd_layer *layer, const char *path)
{
    bool *is_unnumbered = pd_alloc(a->job, layer->part_count, sizeof *is_unnumbered);

    layer->is_loaded = true;
    load_variables(a, layer, path);
    for (size_t i = 0; i < layer->part_count; i++) {
        const pd_layer_part *part = &layer->parts[i];

        if (part->layer->is_function)
            continue;
        if (!part->layer->is_loaded)
            load_by_path(a, part->layer, next_path(a, path, part));
        else if (pd_is_keras_3(layer->keras))
            expect_no_weights(a, next_path(a, path, part), part->layer);
        else
            is_unnumbered[i] = true;
    }
    for (size_t i = 0; i < layer->part_count; i++)
        if (is_unnumbered[i])
            expect_no_weights(a, next_path(a, path, &layer->parts[i]), layer->parts[i].layer);
}

void pd_load_weights_by_path(pd_layer *model, pd_hdf5 *file)
{
    archive a = {file->job, file};

    for (size_t i = 0; i < file->paths.count; i++)
        pd_map_put(a.job, &a.paths, usual_spelling(a.job, file->paths.at[i]), file->paths.at[i]);
    load_by_path(&a, model, "");
}

typedef enum { TRAINED = 1, UNTRAINED = 2, BOTH = TRAINED | UNTRAINED } selection;

typedef struct {
    pd_job *job;
    pd_variable **at;
    size_t count;
} variable_list;

static void list_variable(variable_list *list, pd_variable *variable)
{
    static pd_value listed;

    if (variable->value == &listed) /* its layer occurs twice */
        return;
    variable->value = &listed;
    PD_APPEND(list->job, list->at, list->count, variable);
}

/* Keras's trainable_weights or non_trainable_weights. Freezing a model freezes its layers, but some may have been
 * thawed since. Keras 3 goes by each layer; Keras 2 counts the thawed as untrained, but lists them first. */
static void list_variables(variable_list *list, pd_layer *layer, selection wanted)
{
    if (pd_as_int(pd_get(layer->config, "lora_rank"), 0) > 0) {
        list->job->subject = layer->subject;
        pd_refuse(list->job, "its LoRA weights are not merged in an .h5 file; save the model as .keras");
    }
    if (!layer->is_trainable && !pd_is_keras_3(layer->keras)) {
        if (wanted == TRAINED)
            return;
        for (size_t i = 0; i < layer->part_count; i++)
            list_variables(list, layer->parts[i].layer, TRAINED);
    }
    for (size_t i = 0; i < layer->variable_count; i++)
        if (wanted & (layer->is_trainable && layer->variables[i].is_trained ? TRAINED : UNTRAINED))
            list_variable(list, &layer->variables[i]);
    for (size_t i = 0; i < layer->part_count; i++)
        list_variables(list, layer->parts[i].layer, wanted);
}

/* A list too long for one attribute goes on in weight_names0, weight_names1 and so on. */
static pd_texts read_weight_names(pd_hdf5 *file, const char *group)
{
    const pd_texts whole = pd_hdf5_texts(file, group, "weight_names");
    pd_texts joined = {0};

    for (size_t piece = 0; whole.count == 0; piece++) {
        const pd_texts names = pd_hdf5_texts(file, group, pd_format(file->job, "weight_names%zu", piece));

        if (names.count == 0)
            return joined;
        for (size_t i = 0; i < names.count; i++)
            PD_APPEND(file->job, joined.at, joined.count, names.at[i]);
    }
    return whole;
}

/* Theano turns convolution kernels round, and versions of Keras disagree on whether to undo that. */
static void refuse_theano_kernel(pd_hdf5 *file, const pd_value *weights)
{
    const pd_texts backend = weights->shape.rank > 2 ? pd_hdf5_texts(file, ".", "backend") : (pd_texts){0};

    if (backend.count > 0 && pd_same(backend.at[0], "theano"))
        pd_refuse(file->job, "its kernel was trained on Theano; load and save the model with Keras 2.2 on TensorFlow");
}

static void load_in_order(pd_layer *layer, const char *name, pd_hdf5 *file)
{
    pd_job *job = file->job;
    const char *group = pd_format(job, "model_weights/%s", name);
    const pd_texts names = read_weight_names(file, group);
    variable_list list = {job};

    list_variables(&list, layer, !layer->is_trainable && pd_is_keras_3(layer->keras) ? BOTH : TRAINED);
    list_variables(&list, layer, UNTRAINED);
    if (names.count != list.count)
        refuse_count(layer, names.count, list.count);
    job->subject = layer->subject;
    layer->keras->builder->label = layer->name;
    for (size_t i = 0; i < list.count; i++) {
        list.at[i]->value = pd_hdf5_array(file, pd_format(job, "%s/%s", group, names.at[i]), layer->keras->builder);
        refuse_theano_kernel(file, list.at[i]->value);
    }
}

void pd_load_weights_in_order(pd_layer *model, pd_hdf5 *file)
{
    const pd_texts names = pd_hdf5_texts(file, "model_weights", "layer_names");

    for (size_t i = 0; i < model->part_count; i++) {
        pd_layer *layer = model->parts[i].layer;
        /* An early Sequential model's configuration is a bare list, without its name. */
        const bool goes_by_position = layer->config->kind == PD_ITEM_LIST && names.count == model->part_count;

        if (!layer->is_function)
            load_in_order(layer, goes_by_position ? names.at[i] : layer->name, file);
    }
}
