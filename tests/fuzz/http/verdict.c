#include "tests/fuzz/http/verdict.h"

#include <json.h>
#include <math.h>

#include "common/convert.h"
#include "common/tensor.h"
#include "common/text.h"
#include "tests/fuzz/requests/models.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/script.h"

#define MEMBER json_object_object_get
#define ITEM json_object_array_get_idx

static json_object *parse(pd_span text)
{
    json_tokener *tokener = json_tokener_new();

    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);

    json_object *tree = json_tokener_parse_ex(tokener, (const char *)text.data, (int)text.size);
    json_tokener_free(tokener);
    return tree;
}

static size_t header_number(const char *response, const char *name, size_t otherwise)
{
    const char *found = strstr(response, name);

    return found && found < strstr(response, "\r\n\r\n") ? strtoul(found + strlen(name), NULL, 10) : otherwise;
}

static size_t flatten(json_object *value, double *to)
{
    size_t count = 0;

    if (!json_object_is_type(value, json_type_array)) {
        const char *text = json_object_get_string(value);
        *to = strcasecmp(text, "true") == 0 ? 1 : strtod(text, NULL);
        return 1;
    }
    for (size_t i = 0; i < json_object_array_length(value); i++)
        count += flatten(ITEM(value, i), to + count);
    return count;
}

static size_t count_of(json_object *tensor)
{
    size_t count = 1;

    for (size_t axis = 0; axis < json_object_array_length(MEMBER(tensor, "shape")); axis++)
        count *= json_object_get_uint64(ITEM(MEMBER(tensor, "shape"), axis));
    return count;
}

static bool is_float32(json_object *tensor)
{
    return strcmp(json_object_get_string(MEMBER(tensor, "datatype")), "FP32") == 0;
}

/* The caller frees the result. Takes a binary tensor, which must be FP32 or INT64, from `binary`. */
static double *elements_of(json_object *tensor, pd_span *binary)
{
    const pd_dtype dtype = is_float32(tensor) ? PD_FLOAT32 : PD_INT64;
    const size_t count = count_of(tensor), size = count * pd_dtype_size(dtype);
    double *elements = calloc(count + 1, sizeof *elements);
    pd_error err;

    require(elements);
    if (MEMBER(tensor, "data")) {
        require(flatten(MEMBER(tensor, "data"), elements) == count);
    } else {
        require(json_object_get_uint64(MEMBER(MEMBER(tensor, "parameters"), "binary_data_size")) == size);
        require(binary->size >= size &&
                pd_convert(elements, PD_FLOAT64, take_bytes(binary, size).data, dtype, count, &err));
    }
    return elements;
}

/* json-c cannot read all that we take, and clamps huge integers. */
static void check_scaled(pd_span json, pd_span binary, const double *got, size_t count)
{
    const float factor = model_factor(SCALE, model_version(SCALE, 0)->fingerprint);
    json_object *request = parse(json), *input = request ? ITEM(MEMBER(request, "inputs"), 0) : NULL;

    if (input && !MEMBER(MEMBER(request, "parameters"), "head") && is_float32(input)) {
        double *given = elements_of(input, &binary);
        require(count_of(input) == count);
        for (size_t i = 0; i < count; i++)
            require((float)got[i] == (float)given[i] * factor || (isnan(got[i]) && isnan(given[i])) ||
                    (fabs(given[i]) >= 0x1p63 && fabs(got[i]) >= 0x1p63));
        free(given);
    }
    json_object_put(request);
}

static bool only_scales(pd_span path)
{
    return memmem(path.data, path.size, "s/scale/", 8) == path.data + 5 ||
           memmem(path.data, path.size, "s/free/", 7) == path.data + 5;
}

void judge(pd_span path, pd_span json, pd_span binary, pd_span response)
{
    const char *head = (const char *)response.data, *end = strstr(head, "\r\n\r\n");
    const size_t status = end ? header_number(head, "HTTP/1.1 ", 0) : 0;

    require(status == 200 || (status >= 400 && status != 500));
    take_bytes(&response, (size_t)(end - head) + 4);
    require(header_number(head, "\nContent-Length: ", SIZE_MAX) == response.size);

    const pd_span text = take_bytes(&response, header_number(head, "Header-Content-Length: ", response.size));
    json_object *tree = parse(text), *outputs = MEMBER(tree, "model_name") ? MEMBER(tree, "outputs") : NULL;
    require(tree && pd_text_is_valid(text.data, text.size));
    require((status != 200) == json_object_is_type(MEMBER(tree, "error"), json_type_string));
    for (size_t i = 0; outputs && i < json_object_array_length(outputs); i++) {
        double *got = elements_of(ITEM(outputs, i), &response);
        if (only_scales(path))
            check_scaled(json, binary, got, count_of(ITEM(outputs, i)));
        free(got);
    }
    require(response.size == 0);
    json_object_put(tree);
}
