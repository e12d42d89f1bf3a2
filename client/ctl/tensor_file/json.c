/* A number, or nested lists of numbers. NaN, Infinity, true and false count as numbers, as in Python. */
#include <ctype.h>
#include <errno.h>
#include <json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/tensor_file/formats.h"
#include "common/tensor.h"

/* json-c's tree takes up to 60 times the size of the text. */
#define JSON_LIMIT (64 * PD_MIB)
#define DIGITS "0123456789"

static bool add_position(const char *text, size_t offset, pd_error *err)
{
    size_t line = 1, column = 1;

    for (size_t i = 0; i < offset && text[i]; i++) {
        line += text[i] == '\n';
        column = text[i] == '\n' ? 1 : column + 1;
    }
    pd_error_prefix(err, "line %zu, column %zu", line, column);
    return false;
}

/* Whether json-c would clamp the number at `start`, or read only a part of it. */
static bool is_misread(const char *start, size_t length)
{
    char *end;

    errno = 0;
    if (strspn(start, "-" DIGITS) < length)
        return isinf(strtod(start, &end)) || end != start + length;
    if (*start == '-')
        (void)strtoll(start, &end, 10);
    else
        (void)strtoull(start, &end, 10);
    return errno == ERANGE || end != start + length;
}

/* Refuses what json-c would get wrong, and what would cost memory only to be refused later. */
static bool screen(const char *text, pd_error *err)
{
    for (const char *at = text; *(at += strcspn(at, "{\"'" DIGITS));) {
        if (!isdigit((unsigned char)*at)) {
            pd_error_set(err, PD_BAD_INPUT, "found %s, expected numbers or lists of numbers",
                         *at == '{' ? "an object" : "a string");
            return add_position(text, (size_t)(at - text), err);
        }

        const char *start = at > text && at[-1] == '-' ? at - 1 : at;
        at += strspn(at, DIGITS ".eE+-");
        if (is_misread(start, (size_t)(at - start))) {
            pd_error_set(err, PD_BAD_INPUT, "%.*s is malformed, or too large for 64 bits", (int)PD_MIN(at - start, 40),
                         start);
            return add_position(text, (size_t)(start - text), err);
        }
    }
    return true;
}

static bool parse_tree(const char *text, size_t size, json_object **root, pd_error *err)
{
    json_tokener *parser = json_tokener_new_ex(PD_MAX_RANK + 2);

    if (!parser)
        return pd_fail_memory(err);
    json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
    *root = json_tokener_parse_ex(parser, text, (int)size + 1);

    const enum json_tokener_error cause = json_tokener_get_error(parser);
    if (cause != json_tokener_success) {
        pd_error_set(err, PD_BAD_INPUT, "invalid JSON: %s", json_tokener_error_desc(cause));
        add_position(text, json_tokener_get_parse_end(parser), err);
    }
    json_tokener_free(parser);
    return cause == json_tokener_success;
}

/* The first list at each depth sets the length of all the others. */
static bool measure(json_object *value, pd_shape *shape, pd_error *err)
{
    for (*shape = (pd_shape){0}; json_object_is_type(value, json_type_array);
         value = json_object_array_get_idx(value, 0)) {
        if (shape->rank == PD_MAX_RANK)
            return pd_fail(err, PD_BAD_INPUT, "its lists nest deeper than the limit of %d", PD_MAX_RANK);
        shape->dims[shape->rank++] = (int64_t)json_object_array_length(value);
    }
    return true;
}

static bool add_number(json_object *value, pd_elements *elements, pd_error *err)
{
    pd_number number = {PD_INT64, .integer = json_object_get_int64(value)};

    if (!value || json_object_is_type(value, json_type_array))
        return pd_fail(err, PD_BAD_INPUT, "found %s, expected a number", value ? "a list" : "null");
    if (json_object_is_type(value, json_type_double))
        number = (pd_number){PD_FLOAT64, .real = json_object_get_double(value)};
    else if (number.integer == INT64_MAX)
        number = (pd_number){PD_UINT64, .natural = json_object_get_uint64(value)};
    return pd_elements_add(elements, number, err);
}

/* `place` holds the indices that lead to the value; after a failure, to the value at fault. */
static bool add_all(json_object *value, const pd_shape *shape, pd_shape *place, pd_elements *elements, pd_error *err)
{
    const size_t axis = place->rank;

    if (axis == shape->rank)
        return add_number(value, elements, err);

    const size_t length = (size_t)shape->dims[axis];
    if (!json_object_is_type(value, json_type_array) || json_object_array_length(value) != length)
        return pd_fail(err, PD_BAD_INPUT, "expected a list of %zu, like the first", length);
    place->rank++;
    for (size_t i = 0; i < length; i++) {
        place->dims[axis] = (int64_t)i;
        if (!add_all(json_object_array_get_idx(value, i), shape, place, elements, err))
            return false;
    }
    place->rank--;
    return true;
}

bool pd_json_parse(const char *text, pd_elements *elements, pd_shape *shape, pd_error *err)
{
    const size_t size = strlen(text);
    json_object *root = NULL;
    pd_shape place = {0};

    if (size > JSON_LIMIT)
        return pd_fail(err, PD_BAD_INPUT, "it is larger than JSON's limit of %zu MiB; use .npy", JSON_LIMIT / PD_MIB);

    const bool ok = screen(text, err) && parse_tree(text, size, &root, err) && measure(root, shape, err) &&
                    add_all(root, shape, &place, elements, err);
    if (place.rank > 0)
        pd_error_prefix(err, "at %s", pd_shape_format(&place).text);
    json_object_put(root);
    return ok;
}
