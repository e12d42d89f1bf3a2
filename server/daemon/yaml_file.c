#include "daemon/yaml_file.h"

#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"

#define FILE_MAX (8 * PD_MIB)
enum { DEPTH_MAX = 8, KEY_MAX = 64 };
#define SPELLED_OUT_MAX (4 * FILE_MAX)

/* Each key of a mapping is compared with the others. libyaml does the same with anchors and with %TAG directives. */
enum { PAIRS_MAX = 10000, ANCHOR_USES_MAX = 10000, DIRECTIVES_MAX = 100 };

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
size_t pd_yaml_slip(const char *typed, const char *key)
{
    return strlen(typed) >= 3 && strstr(key, typed) ? 1 : edit_distance(typed, key);
}

/* ---- Nodes ---- */

const yaml_node_t *pd_yaml_visit(pd_yaml *in, int index)
{
    const yaml_node_t *node = yaml_document_get_node(&in->document, index);

    in->line = node->start_mark.line;
    return node;
}

bool pd_yaml_is_empty(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;

    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0);
}

const char *pd_yaml_text(const yaml_node_t *node, const char *what, pd_error *err)
{
    const char *text = (const char *)node->data.scalar.value;

    if (node->type == YAML_SCALAR_NODE && !pd_yaml_is_empty(node) && strlen(text) == node->data.scalar.length)
        return text;
    pd_fail(err, PD_BAD_SETTING,
            node->type == YAML_MAPPING_NODE
                ? "%s must be a single value, not a key with a value; is there a space after a colon?"
                : "%s must be a single value",
            what);
    return NULL;
}

static bool check_key(pd_yaml *in, const char *name, const yaml_node_pair_t *first, const yaml_node_pair_t *pair,
                      pd_error *err)
{
    if (strcmp(name, "<<") == 0)
        return pd_fail(err, PD_BAD_SETTING,
                       "merging with << is not supported; top-level keys set every model's defaults");
    for (; first < pair; first++) {
        const yaml_node_t *key = yaml_document_get_node(&in->document, first->key);
        if (strcmp((const char *)key->data.scalar.value, name) == 0)
            return pd_fail(err, PD_BAD_SETTING, "\"%.100s\" is set on line %zu too", name, key->start_mark.line + 1);
    }
    return true;
}

bool pd_yaml_read_mapping(pd_yaml *in, const yaml_node_t *node, const char *what, pd_yaml_pair_reader *read_pair,
                          void *context, pd_error *err)
{
    if (pd_yaml_is_empty(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return pd_fail(err, PD_BAD_SETTING, "expected %s", what);

    const yaml_node_pair_t *first = node->data.mapping.pairs.start;
    if (node->data.mapping.pairs.top - first > PAIRS_MAX)
        return pd_fail(err, PD_BAD_SETTING, "it has more than the limit of %d keys", PAIRS_MAX);
    for (const yaml_node_pair_t *pair = first; pair < node->data.mapping.pairs.top; pair++) {
        const char *name = pd_yaml_text(pd_yaml_visit(in, pair->key), "a key", err);
        if (!name || !check_key(in, name, first, pair, err) || !read_pair(in, name, pair->value, context, err))
            return false;
    }
    return true;
}

/* ---- The file ---- */

static bool fail_syntax(pd_yaml *in, const yaml_parser_t *parser, pd_bytes text, pd_error *err)
{
    in->line = parser->problem_mark.line;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < PD_MIN(parser->problem_offset, text.size); i++)
        in->line += text.data[i] == '\n';
    pd_fail(err, PD_BAD_SETTING, "%s", parser->problem ? parser->problem : "out of memory");
    if (parser->error == YAML_READER_ERROR)
        pd_error_append(err, "; save the file as UTF-8");
    else if (parser->error == YAML_SCANNER_ERROR && memchr(text.data, '\t', text.size))
        pd_error_append(err, "; YAML is indented with spaces, not tabs");
    else if (memmem(text.data, text.size, "\u00A0", 2))
        pd_error_append(err, "; the file has a no-break space, which YAML does not take for a space");
    else if (memmem(text.data, text.size, "```", 3))
        pd_error_append(err, "; remove the ``` lines");
    return false;
}

static bool uses_anchor(const yaml_event_t *event)
{
    return event->type == YAML_ALIAS_EVENT || (event->type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
           (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
           (event->type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
}

/* libyaml reads them all before it gives an event. */
static bool check_directives(pd_bytes text, pd_error *err)
{
    int count = 0;

    for (const char *at = (const char *)text.data; count <= DIRECTIVES_MAX && (at = strstr(at, "%TAG")); at++)
        count++;
    return count <= DIRECTIVES_MAX ||
           pd_fail(err, PD_BAD_SETTING, "it has more than the limit of %d %%TAG lines", DIRECTIVES_MAX);
}

/* libyaml takes quadratic time over deep nesting, and its loader would stop at the first document. */
static bool check_structure(pd_yaml *in, yaml_parser_t *parser, pd_bytes text, pd_error *err)
{
    int depth = 0, documents = 0, anchor_uses = 0;

    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(in, parser, text, err);
        type = event.type;
        in->line = event.start_mark.line;
        anchor_uses += uses_anchor(&event);
        yaml_event_delete(&event);
        depth += (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT) -
                 (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        documents += type == YAML_DOCUMENT_START_EVENT;
        if (depth > DEPTH_MAX)
            return pd_fail(err, PD_BAD_SETTING, "it is nested more than %d deep", DEPTH_MAX);
        if (anchor_uses > ANCHOR_USES_MAX)
            return pd_fail(err, PD_BAD_SETTING, "it has more than the limit of %d anchors and aliases",
                           ANCHOR_USES_MAX);
        if (documents > 1 && depth > 0)
            return pd_fail(err, PD_BAD_SETTING, "this is in a second document; remove the `---` above it");
    }
    return true;
}

/* Adds the node's length to *size, as if no alias stood for a part of it. An alias may also lie inside its anchor. */
static bool check_spelled_out(pd_yaml *in, int index, int depth, size_t *size, pd_error *err)
{
    const yaml_node_t *node = pd_yaml_visit(in, index);
    bool ok = true;

    *size += 1 + (node->type == YAML_SCALAR_NODE ? node->data.scalar.length : 0);
    if (*size > SPELLED_OUT_MAX)
        return pd_fail(err, PD_BAD_SETTING, "with its aliases spelled out, it is larger than the limit of %zu MiB",
                       SPELLED_OUT_MAX / PD_MIB);
    if (depth > DEPTH_MAX)
        return pd_fail(err, PD_BAD_SETTING, "with its aliases spelled out, it is nested more than %d deep", DEPTH_MAX);
    if (node->type == YAML_SEQUENCE_NODE)
        for (const int *item = node->data.sequence.items.start; ok && item < node->data.sequence.items.top; item++)
            ok = check_spelled_out(in, *item, depth + 1, size, err);
    if (node->type == YAML_MAPPING_NODE)
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; ok && pair < node->data.mapping.pairs.top;
             pair++)
            ok = check_spelled_out(in, pair->key, depth + 1, size, err) &&
                 check_spelled_out(in, pair->value, depth + 1, size, err);
    return ok;
}

static bool load_and_read(pd_yaml *in, yaml_parser_t *parser, pd_bytes text, pd_error *err)
{
    if (!yaml_parser_load(parser, &in->document))
        return fail_syntax(in, parser, text, err);

    bool ok = !yaml_document_get_root_node(&in->document) ||
              (check_spelled_out(in, 1, 0, &(size_t){0}, err) && in->read_root(in, pd_yaml_visit(in, 1), err));
    yaml_document_delete(&in->document);
    return ok;
}

static bool with_parser(bool (*pass)(pd_yaml *, yaml_parser_t *, pd_bytes, pd_error *), pd_yaml *in, pd_bytes text,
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

/* A failed save leaves such a file, and a reload would take it for the wish to serve nothing. */
static bool check_not_empty(pd_bytes text, pd_error *err)
{
    return text.size > 0 || pd_fail(err, PD_BAD_SETTING, "the file is empty; if that is meant, put a comment in it");
}

bool pd_yaml_read_file(pd_yaml *in, const char *path, pd_error *err)
{
    pd_bytes text;

    if (!pd_file_read(path, FILE_MAX, &text, err))
        return false;

    bool ok = pd_text_decode(&text, err) && check_not_empty(text, err) && check_directives(text, err) &&
              with_parser(check_structure, in, text, err) && with_parser(load_and_read, in, text, err);
    if (!ok)
        pd_error_prefix(err, "%s:%zu", path, in->line + 1);
    free(text.data);
    return ok;
}
