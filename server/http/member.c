#include "http/member.h"

#include "common/number.h"
#include "common/tensor.h"
#include "common/text.h"

static const char *const type_names[] = {
    [json_type_null] = "null",       [json_type_boolean] = "a boolean", [json_type_double] = "a fraction",
    [json_type_int] = "an integer",  [json_type_object] = "an object",  [json_type_array] = "a list",
    [json_type_string] = "a string",
};

bool pd_member_is_given(json_object *object, const char *key)
{
    return json_object_object_get(object, key) != NULL;
}

bool pd_member(json_object *object, const char *key, json_type type, json_object **value, pd_error *err)
{
    *value = json_object_object_get(object, key);
    return !*value || json_object_is_type(*value, type) ||
           pd_fail(err, PD_BAD_INPUT, "\"%.100s\" is %s, expected %s", key, type_names[json_object_get_type(*value)],
                   type_names[type]);
}

bool pd_member_flag(json_object *object, const char *key, bool *flag, pd_error *err)
{
    json_object *value;

    if (!pd_member(object, key, json_type_boolean, &value, err))
        return false;
    *flag = value ? json_object_get_boolean(value) : *flag;
    return true;
}

bool pd_member_natural(json_object *object, const char *key, uint64_t *number, pd_error *err)
{
    json_object *value;

    if (!pd_member(object, key, json_type_int, &value, err))
        return false;
    if (!value)
        return true;

    /* json-c gives UINT64_MAX for everything larger too. */
    *number = json_object_get_uint64(value);
    return (json_object_get_int64(value) >= 0 && *number < UINT64_MAX) ||
           pd_fail(err, PD_BAD_INPUT, "\"%s\" must be from 0 to 2^64 - 2", key);
}

bool pd_member_string(json_object *object, const char *key, pd_arena *arena, char **text, pd_error *err)
{
    json_object *value;

    if (!pd_member(object, key, json_type_string, &value, err))
        return false;
    if (!value)
        return true;

    const size_t size = (size_t)json_object_get_string_len(value);
    if (!pd_text_is_valid(json_object_get_string(value), size))
        return pd_fail(err, PD_BAD_INPUT, "\"%.100s\" is not UTF-8, or has a NUL", key);
    *text = pd_arena_copy(arena, json_object_get_string(value), size, err);
    return *text != NULL;
}

static bool store(void *to, pd_dtype dtype, json_object *value, pd_error *err)
{
    const json_type type = json_object_get_type(value);

    if (type == json_type_double)
        return pd_number_store(to, dtype, (pd_number){PD_FLOAT64, .real = json_object_get_double(value)}, err);
    if (type == json_type_int || (type == json_type_boolean && dtype == PD_BOOL))
        return pd_number_store(to, dtype, (pd_number){PD_INT64, .integer = json_object_get_int64(value)}, err);
    return pd_fail(err, PD_BAD_INPUT, "found %s, expected a number", type_names[type]);
}

bool pd_member_list(json_object *object, const char *key, pd_dtype dtype, size_t most, pd_arena *arena, void **elements,
                    size_t *count, pd_error *err)
{
    json_object *list;

    if (!pd_member(object, key, json_type_array, &list, err))
        return false;
    if (!list)
        return true;
    *count = json_object_array_length(list);
    if (*count > most)
        return pd_fail(err, PD_BAD_INPUT, "\"%s\" has %zu elements; the limit is %zu", key, *count, most);
    *elements = pd_arena_alloc(arena, *count, pd_dtype_size(dtype), err);
    for (size_t i = 0; *elements && i < *count; i++) {
        if (!store((uint8_t *)*elements + i * pd_dtype_size(dtype), dtype, json_object_array_get_idx(list, i), err)) {
            pd_error_prefix(err, "\"%s\"", key);
            return false;
        }
    }
    return *elements != NULL;
}
