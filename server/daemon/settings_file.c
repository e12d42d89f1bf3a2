#include "daemon/settings_file.h"

#include <libgen.h>
#include <string.h>

#include "daemon/settings_agent.h"
#include "daemon/settings_keys.h"

typedef struct {
    pd_yaml yaml;
    pd_settings *settings;
} reader;

static reader *reader_of(pd_yaml *in)
{
    return PD_CONTAINER(in, reader, yaml);
}

static bool fail_unknown(const char *typed, bool in_model, pd_error *err)
{
    const char *nearest = in_model ? "file" : "models";

    if (pd_key_find(typed))
        return pd_fail(err, PD_BAD_SETTING, "\"%s\" is for the whole daemon; move it to the top level", typed);
    if (pd_is_agent_key(typed))
        return pd_fail(err, PD_BAD_SETTING, "\"%s\" is for one model; move it beside that model's \"file\"", typed);
    if (in_model && strcmp(typed, "path") == 0) /* nearer to "math", and surely not meant so */
        return pd_fail(err, PD_BAD_SETTING, "unknown key \"path\"; did you mean \"file\"?");
    for (const pd_key *key = pd_keys; key < pd_keys + pd_key_count; key++)
        if ((key->is_per_model || !in_model) && pd_yaml_slip(typed, key->name) < pd_yaml_slip(typed, nearest))
            nearest = key->name;
    if (in_model)
        nearest = pd_nearest_field(&pd__wire__agent__descriptor, typed, nearest);
    return pd_fail(err, PD_BAD_SETTING, "unknown key \"%.100s\"; did you mean \"%s\"?", typed, nearest);
}

static bool read_scalar(pd_yaml *in, const pd_key *key, const yaml_node_t *node, pd_model_settings *model,
                        pd_error *err)
{
    const char *text = pd_yaml_text(node, key->name, err);

    return text && pd_key_set(key, reader_of(in)->settings, model, text, err);
}

static bool read_setting(pd_yaml *in, const char *name, int value, pd_model_settings *model, pd_error *err)
{
    bool in_model = model != &reader_of(in)->settings->model_defaults;
    const pd_key *key = pd_key_find(name);

    if (!key || (in_model && !key->is_per_model))
        return fail_unknown(name, in_model, err);

    const yaml_node_t *node = pd_yaml_visit(in, value);
    if (!key->is_list || node->type != YAML_SEQUENCE_NODE)
        return (key->is_list && pd_yaml_is_empty(node)) || read_scalar(in, key, node, model, err);
    for (const yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++)
        if (!read_scalar(in, key, pd_yaml_visit(in, *item), model, err))
            return false;
    return true;
}

static bool read_model_pair(pd_yaml *in, const char *name, int value, void *context, pd_error *err)
{
    pd_model_settings *model = context;

    if (pd_is_agent_key(name))
        return pd_read_agent_key(in, name, value, &model->agent, &reader_of(in)->settings->arena, err);
    if (strcmp(name, "file") != 0)
        return read_setting(in, name, value, model, err);

    const char *path = pd_yaml_text(pd_yaml_visit(in, value), "file", err);
    model->file = path ? pd_settings_path(reader_of(in)->settings, reader_of(in)->settings->folder, path, err) : NULL;
    return model->file != NULL;
}

static bool read_model(pd_yaml *in, const char *name, int value, void *context, pd_error *err)
{
    pd_model_settings *model = pd_settings_model(reader_of(in)->settings, name, err);

    if (!model)
        return false;

    const yaml_node_t *node = pd_yaml_visit(in, value);
    const bool ok =
        node->type == YAML_SCALAR_NODE && !pd_yaml_is_empty(node)
            ? read_model_pair(in, "file", value, model, err)
            : pd_yaml_read_mapping(in, node, "a file, or the model's settings", read_model_pair, model, err);
    if (!ok)
        pd_error_prefix(err, "model \"%s\"", name);
    return ok;
}

static bool read_top_pair(pd_yaml *in, const char *name, int value, void *models, pd_error *err)
{
    if (strcmp(name, "models") != 0)
        return read_setting(in, name, value, &reader_of(in)->settings->model_defaults, err);
    *(int *)models = value;
    return true;
}

/* The models come last, wherever they stand, since they start from the top level's defaults. */
static bool read_document(pd_yaml *in, const yaml_node_t *root, pd_error *err)
{
    int models = 0;

    return pd_yaml_read_mapping(in, root, "lines of the form `key: value`", read_top_pair, &models, err) &&
           (!models || pd_yaml_read_mapping(in, pd_yaml_visit(in, models),
                                            "the models by name, as in `policy: policy.onnx`, without dashes",
                                            read_model, NULL, err));
}

bool pd_settings_read_file(pd_settings *settings, const char *path, pd_error *err)
{
    char *absolute = (char *)pd_settings_path(settings, NULL, path, err);

    if (!absolute)
        return false;

    reader file = {{read_document}, settings};
    settings->folder = dirname(absolute);
    return pd_yaml_read_file(&file.yaml, path, err);
}
