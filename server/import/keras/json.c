/* Reads JSON into items. */
#include <json.h>
#include <stdlib.h>

#include "common/text.h"
#include "import/keras/item.h"

enum { LEVELS_PER_MODEL = 3, SPARE_LEVELS = 32 };

static pd_item convert(pd_job *job, json_object *json, const char *key);

static const char *copy_text(pd_job *job, const char *text, size_t size)
{
    if (!pd_text_is_valid(text, size))
        pd_refuse(job, "its configuration holds a name that is not UTF-8 text; the file is damaged");
    return pd_copy(job, text, size);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const pd_item *)a)->key, ((const pd_item *)b)->key);
}

/* Keras writes what JSON lacks as {"class_name": "__tuple__", ...} and the like. */
static pd_item unwrap(pd_item dict)
{
    const pd_item *class = pd_get(&dict, "class_name"), *config = pd_get(&dict, "config|items");
    const char *name = class->kind == PD_ITEM_TEXT ? class->text : "";
    pd_item inner = dict;

    if (pd_same(name, "__ellipsis__"))
        inner = (pd_item){PD_ITEM_ELLIPSIS, dict.job};
    else if (pd_is_among(name, "__tuple__|__slice__|__numpy__|__tensor__|TensorShape"))
        inner = pd_is_none(pd_get(config, "value")) ? *config : *pd_get(config, "value");
    if (pd_is_among(name, "__numpy__|__tensor__"))
        inner.text = pd_as_text(pd_get(config, "dtype"), NULL);
    inner.key = dict.key;
    return inner;
}

static pd_item convert_dict(pd_item dict, json_object *json)
{
    struct json_object_iter member;

    PD_NEW_ARRAY(dict.job, dict.items, (size_t)json_object_object_length(json));
    json_object_object_foreachC(json, member) dict.items[dict.count++] =
        convert(dict.job, member.val, copy_text(dict.job, member.key, strlen(member.key)));
    qsort(dict.items, dict.count, sizeof *dict.items, compare_keys);
    return unwrap(dict);
}

static pd_item convert(pd_job *job, json_object *json, const char *key)
{
    static const pd_item_kind kinds[] = {
        [json_type_null] = PD_ITEM_NONE,    [json_type_boolean] = PD_ITEM_BOOL, [json_type_int] = PD_ITEM_INT,
        [json_type_double] = PD_ITEM_FLOAT, [json_type_string] = PD_ITEM_TEXT,  [json_type_array] = PD_ITEM_LIST,
        [json_type_object] = PD_ITEM_DICT,
    };
    pd_item item = {kinds[json_object_get_type(json)], job, key};

    if (item.kind == PD_ITEM_DICT)
        return convert_dict(item, json);
    if (item.kind == PD_ITEM_TEXT) {
        item.text = copy_text(job, json_object_get_string(json), (size_t)json_object_get_string_len(json));
    } else if (item.kind == PD_ITEM_LIST) {
        item.count = json_object_array_length(json);
        PD_NEW_ARRAY(job, item.items, item.count);
        for (size_t i = 0; i < item.count; i++)
            item.items[i] = convert(job, json_object_array_get_idx(json, i), key);
    } else {
        item.number = json_object_get_double(json);
    }
    return item;
}

static void release(void *json)
{
    json_object_put(json);
}

/* An editor may have added a byte-order mark, or saved it as UTF-16. */
static pd_bytes decoded(pd_job *job, pd_bytes saved)
{
    pd_bytes text = {calloc(saved.size + 1, 1), saved.size};
    pd_error cause;

    if (!text.data)
        pd_refuse_for_memory(job);
    memcpy(text.data, saved.data, saved.size);

    const bool ok = pd_text_decode(&text, &cause);
    pd_defer(job, free, text.data);
    if (!ok)
        pd_refuse(job, "its configuration cannot be read: %s", cause.message);
    return text;
}

pd_item *pd_parse_json(pd_job *job, pd_bytes saved)
{
    const pd_bytes json = decoded(job, saved);
    const int depth = (int)job->limits->max_nesting * LEVELS_PER_MODEL + SPARE_LEVELS;
    json_tokener *tokener = json.size < INT32_MAX ? json_tokener_new_ex(depth) : NULL;

    if (!tokener)
        pd_refuse(job, "its configuration is too large");
    json_object *root = json_tokener_parse_ex(tokener, (const char *)json.data, (int)json.size);
    const enum json_tokener_error failure = json_tokener_get_error(tokener);
    json_tokener_free(tokener);
    pd_defer(job, release, root);
    if (failure == json_tokener_error_depth)
        pd_check_nesting(job, SIZE_MAX, "models or values");
    if (failure != json_tokener_success)
        pd_refuse(job, "its configuration cannot be read as JSON: %s",
                  failure == json_tokener_continue ? "it is truncated" : json_tokener_error_desc(failure));

    const pd_item item = convert(job, root, "configuration");
    return pd_copy(job, &item, sizeof item);
}
