#include "daemon/settings_file.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "common/file.h"
#include "daemon/settings_keys.h"

#define FILE_MAX (1 * PD_MIB)
enum { DEPTH_MAX = 8, KEY_MAX = 64 };

typedef struct {
    pd_settings *settings;
    const char *folder; /* where relative model files start */
    yaml_document_t document;
    size_t line; /* of what is being read, from 0 */
} reader;

/* ---- Unknown keys ---- */

static size_t edit_distance(const char *typed, const char *key)
{
    size_t row[KEY_MAX], length = strlen(key);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 1; *typed; i++, typed++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= length; j++) {
            size_t best = PD_MIN(PD_MIN(row[j], row[j - 1]) + 1, diagonal + (*typed != key[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

/* Typing too little of a key, as in "window", is a smaller slip than its length suggests. */
static size_t slip(const char *typed, const char *key)
{
    return strlen(typed) >= 3 && strstr(key, typed) ? 1 : edit_distance(typed, key);
}

static bool fail_unknown(const char *typed, bool in_model, pd_error *err)
{
    const char *nearest = in_model ? "file" : "models";

    if (pd_key_find(typed))
        return pd_fail(err, PD_BAD_SETTING, "\"%s\" is for the whole daemon; move it to the top level", typed);
    if (in_model && strcmp(typed, "path") == 0) /* nearer to "math", and surely not meant so */
        return pd_fail(err, PD_BAD_SETTING, "unknown key \"path\"; did you mean \"file\"?");
    for (const pd_key *key = pd_keys; key < pd_keys + pd_key_count; key++)
        if ((key->is_per_model || !in_model) && slip(typed, key->name) < slip(typed, nearest))
            nearest = key->name;
    return pd_fail(err, PD_BAD_SETTING, "unknown key \"%.100s\"; did you mean \"%s\"?", typed, nearest);
}

/* ---- Nodes ---- */

static const yaml_node_t *visit(reader *in, int index)
{
    const yaml_node_t *node = yaml_document_get_node(&in->document, index);

    in->line = node->start_mark.line;
    return node;
}

static bool is_empty(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;

    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0);
}

static const char *text_of(const yaml_node_t *node, const char *what, pd_error *err)
{
    const char *text = (const char *)node->data.scalar.value;

    if (node->type == YAML_SCALAR_NODE && !is_empty(node) && strlen(text) == node->data.scalar.length)
        return text;
    pd_fail(err, PD_BAD_SETTING,
            node->type == YAML_MAPPING_NODE
                ? "%s must be a single value, not a key with a value; is there a space after a colon?"
                : "%s must be a single value",
            what);
    return NULL;
}

typedef bool pair_reader(reader *in, const char *name, int value, void *context, pd_error *err);

static bool read_mapping(reader *in, const yaml_node_t *node, const char *what, pair_reader *read_pair, void *context,
                         pd_error *err)
{
    if (is_empty(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return pd_fail(err, PD_BAD_SETTING, "expected %s", what);

    const yaml_node_pair_t *first = node->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = first; pair < node->data.mapping.pairs.top; pair++) {
        const char *name = text_of(visit(in, pair->key), "a key", err);
        if (!name)
            return false;
        for (const yaml_node_pair_t *before = first; before < pair; before++) {
            const yaml_node_t *key = yaml_document_get_node(&in->document, before->key);
            if (strcmp((const char *)key->data.scalar.value, name) == 0)
                return pd_fail(err, PD_BAD_SETTING, "\"%.100s\" is set on line %zu too", name,
                               key->start_mark.line + 1);
        }
        if (!read_pair(in, name, pair->value, context, err))
            return false;
    }
    return true;
}

/* ---- Settings ---- */

static bool read_scalar(reader *in, const pd_key *key, const yaml_node_t *node, pd_model_settings *model, pd_error *err)
{
    const char *text = text_of(node, key->name, err);

    return text && pd_key_set(key, in->settings, model, text, err);
}

static bool read_setting(reader *in, const char *name, int value, pd_model_settings *model, pd_error *err)
{
    bool in_model = model != &in->settings->model_defaults;
    const pd_key *key = pd_key_find(name);

    if (!key || (in_model && !key->is_per_model))
        return fail_unknown(name, in_model, err);

    const yaml_node_t *node = visit(in, value);
    if (!key->is_list || node->type != YAML_SEQUENCE_NODE)
        return (key->is_list && is_empty(node)) || read_scalar(in, key, node, model, err);
    for (const yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++)
        if (!read_scalar(in, key, visit(in, *item), model, err))
            return false;
    return true;
}

static bool read_model_pair(reader *in, const char *name, int value, void *context, pd_error *err)
{
    pd_model_settings *model = context;

    if (strcmp(name, "file") != 0)
        return read_setting(in, name, value, model, err);

    const char *path = text_of(visit(in, value), "file", err);
    model->file = path ? pd_settings_path(in->settings, in->folder, path, err) : NULL;
    return model->file != NULL;
}

static bool read_model(reader *in, const char *name, int value, void *context, pd_error *err)
{
    pd_model_settings *model = pd_settings_model(in->settings, name, err);

    if (!model)
        return false;

    const yaml_node_t *node = visit(in, value);
    if (node->type == YAML_SCALAR_NODE && !is_empty(node))
        return read_model_pair(in, "file", value, model, err);
    return read_mapping(in, node, "a file, or the model's settings", read_model_pair, model, err);
}

static bool read_top_pair(reader *in, const char *name, int value, void *models, pd_error *err)
{
    if (strcmp(name, "models") != 0)
        return read_setting(in, name, value, &in->settings->model_defaults, err);
    *(int *)models = value;
    return true;
}

/* The models come last, wherever they stand, since they start from the top level's defaults. */
static bool read_document(reader *in, pd_error *err)
{
    int models = 0;

    if (!yaml_document_get_root_node(&in->document))
        return true;
    return read_mapping(in, visit(in, 1), "lines of the form `key: value`", read_top_pair, &models, err) &&
           (!models ||
            read_mapping(in, visit(in, models), "the models by name, as in `policy: policy.onnx`, without dashes",
                         read_model, NULL, err));
}

/* ---- YAML ---- */

static bool fail_syntax(reader *in, const yaml_parser_t *parser, pd_bytes text, pd_error *err)
{
    in->line = parser->problem_mark.line;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < PD_MIN(parser->problem_offset, text.size); i++)
        in->line += text.data[i] == '\n';
    pd_fail(err, PD_BAD_SETTING, "%s", parser->problem ? parser->problem : "out of memory");
    if (parser->error == YAML_READER_ERROR)
        pd_error_append(err, "; save the file as UTF-8");
    else if (parser->error == YAML_SCANNER_ERROR && memchr(text.data, '\t', text.size))
        pd_error_append(err, "; YAML is indented with spaces, not tabs");
    return false;
}

/* libyaml takes quadratic time over deep nesting, and its loader would stop at the first document. */
static bool check_structure(reader *in, yaml_parser_t *parser, pd_bytes text, pd_error *err)
{
    int depth = 0, documents = 0;

    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(in, parser, text, err);
        type = event.type;
        in->line = event.start_mark.line;
        yaml_event_delete(&event);
        depth += (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT) -
                 (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        documents += type == YAML_DOCUMENT_START_EVENT;
        if (depth > DEPTH_MAX)
            return pd_fail(err, PD_BAD_SETTING, "it is nested more than %d deep", DEPTH_MAX);
        if (documents > 1 && depth > 0)
            return pd_fail(err, PD_BAD_SETTING, "this is in a second document; remove the `---` above it");
    }
    return true;
}

static bool load_and_read(reader *in, yaml_parser_t *parser, pd_bytes text, pd_error *err)
{
    if (!yaml_parser_load(parser, &in->document))
        return fail_syntax(in, parser, text, err);

    bool ok = read_document(in, err);
    yaml_document_delete(&in->document);
    return ok;
}

static bool with_parser(bool (*pass)(reader *, yaml_parser_t *, pd_bytes, pd_error *), reader *in, pd_bytes text,
                        pd_error *err)
{
    yaml_parser_t parser;

    if (!yaml_parser_initialize(&parser))
        return pd_fail_memory(err);
    yaml_parser_set_input_string(&parser, text.data, text.size);

    bool ok = pass(in, &parser, text, err);
    yaml_parser_delete(&parser);
    return ok;
}

bool pd_settings_read_file(pd_settings *settings, const char *path, pd_error *err)
{
    char *absolute = (char *)pd_settings_path(settings, NULL, path, err);
    pd_bytes text;

    if (!absolute || !pd_file_read(path, FILE_MAX, &text, err))
        return false;

    reader in = {.settings = settings, .folder = dirname(absolute)};
    bool ok = with_parser(check_structure, &in, text, err) && with_parser(load_and_read, &in, text, err);
    if (!ok)
        pd_error_prefix(err, "%s:%zu", path, in.line + 1);
    free(text.data);
    return ok;
}
