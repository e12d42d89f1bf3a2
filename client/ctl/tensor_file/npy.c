/* NumPy's format: a magic string, a version, a Python dictionary that describes the array, and its elements. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/tensor_file/formats.h"
#include "common/tensor.h"
#include "common/text.h"

#define MAGIC "\x93NUMPY"
#define SPACES " \t\r\n"

enum { MAGIC_SIZE = sizeof MAGIC - 1, VERSION_SIZE = 2, DATA_ALIGNMENT = 64 };

static const char *const type_codes[] = {
    [PD_FLOAT16] = "f2", [PD_FLOAT32] = "f4", [PD_FLOAT64] = "f8", [PD_BOOL] = "b1",
    [PD_INT8] = "i1",    [PD_INT16] = "i2",   [PD_INT32] = "i4",   [PD_INT64] = "i8",
    [PD_UINT8] = "u1",   [PD_UINT16] = "u2",  [PD_UINT32] = "u4",  [PD_UINT64] = "u8",
};

typedef struct {
    pd_dtype dtype;
    pd_shape shape;
    bool is_big_endian, is_fortran;
} layout;

static bool fail_damaged(pd_error *err)
{
    return pd_fail(err, PD_BAD_INPUT, "its .npy header is damaged or cut short");
}

static bool take(const char **at, const char *token)
{
    *at += strspn(*at, SPACES);
    if (!pd_starts_with(*at, token))
        return false;
    *at += strlen(token);
    return true;
}

/* What follows 'KEY': in the dictionary, or "". */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);

    if (!at)
        return "";
    at += strlen(key);
    return (take(&at, "'") || take(&at, "\"")) && take(&at, ":") ? at : "";
}

static bool parse_type(const char *at, layout *array, pd_error *err)
{
    if (take(&at, "["))
        return pd_fail(err, PD_BAD_INPUT, "it holds records with named fields; save a plain array of numbers");
    if (!take(&at, "'") && !take(&at, "\""))
        return fail_damaged(err);

    const size_t length = strcspn(at, "'\""), order = strspn(at, "<>|=");
    array->is_big_endian = *at == '>';
    for (array->dtype = 0; array->dtype < PD_COUNT(type_codes); array->dtype++) {
        const char *code = type_codes[array->dtype];
        if (code && length == order + strlen(code) && strncmp(at + order, code, strlen(code)) == 0)
            return true;
    }
    return pd_fail(err, PD_BAD_INPUT,
                   "its type '%.*s' is not bool, an integer or a float of up to 64 bits; "
                   "convert it with astype()",
                   (int)PD_MIN(length, 20), at);
}

static bool parse_order(const char *at, layout *array, pd_error *err)
{
    array->is_fortran = take(&at, "True");
    return array->is_fortran || take(&at, "False") || fail_damaged(err);
}

static bool parse_shape(const char *at, pd_shape *shape, pd_error *err)
{
    if (!take(&at, "("))
        return fail_damaged(err);
    while (!take(&at, ")")) {
        char *end;

        if (shape->rank == PD_MAX_RANK)
            return pd_fail(err, PD_BAD_INPUT, "it has more than the limit of %d axes", PD_MAX_RANK);
        errno = 0;
        shape->dims[shape->rank++] = strtoll(at, &end, 10);
        if (end == at || errno != 0)
            return fail_damaged(err);
        at = end;
        take(&at, "L"); /* Python 2's long integers */
        if (!take(&at, ",") && *at != ')')
            return fail_damaged(err);
    }
    return true;
}

/* Splits a file after its magic string. */
static bool split(pd_bytes file, pd_bytes *header, pd_bytes *data, pd_error *err)
{
    uint32_t length = 0;

    if (file.size < MAGIC_SIZE + VERSION_SIZE + sizeof length)
        return fail_damaged(err);

    const uint8_t version = file.data[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return pd_fail(err, PD_BAD_INPUT, "its .npy version is %u; versions 1 to 3 are known", version);

    const size_t length_size = version == 1 ? 2 : 4, start = MAGIC_SIZE + VERSION_SIZE + length_size;
    memcpy(&length, file.data + MAGIC_SIZE + VERSION_SIZE, length_size);
    if (length > file.size - start)
        return fail_damaged(err);
    *header = (pd_bytes){file.data + start, length};
    *data = (pd_bytes){header->data + length, file.size - start - length};
    return true;
}

static bool parse_header(pd_bytes header, layout *array, pd_error *err)
{
    char *text = strndup((const char *)header.data, header.size);

    if (!text)
        return pd_fail_memory(err);

    const bool ok = parse_type(find_value(text, "descr"), array, err) &&
                    parse_order(find_value(text, "fortran_order"), array, err) &&
                    parse_shape(find_value(text, "shape"), &array->shape, err);
    free(text);
    return ok;
}

static void swap_bytes(pd_bytes data, size_t size)
{
    for (uint8_t *element = data.data; element < data.data + data.size; element += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            const uint8_t byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

/* Copies the axes from `axis` on, whose first steps by `stride` bytes. Returns the end of what it wrote. */
static uint8_t *gather(uint8_t *to, const uint8_t *from, const layout *array, size_t axis, size_t stride)
{
    const size_t length = (size_t)array->shape.dims[axis], size = pd_dtype_size(array->dtype);

    for (size_t i = 0; i < length; i++, from += stride)
        to =
            axis + 1 < array->shape.rank ? gather(to, from, array, axis + 1, stride * length) : mempcpy(to, from, size);
    return to;
}

static bool make_row_major(pd_bytes *block, pd_bytes *data, const layout *array, pd_error *err)
{
    if (!array->is_fortran || array->shape.rank < 2 || data->size == 0)
        return true;

    uint8_t *rows = malloc(data->size);
    if (!rows)
        return pd_fail_memory(err);
    gather(rows, data->data, array, 0, pd_dtype_size(array->dtype));
    free(block->data);
    *block = *data = (pd_bytes){rows, data->size};
    return true;
}

bool pd_npy_has_magic(pd_bytes file)
{
    return file.size >= MAGIC_SIZE && memcmp(file.data, MAGIC, MAGIC_SIZE) == 0;
}

bool pd_npy_parse(pd_bytes *block, pd_tensor *tensor, pd_error *err)
{
    pd_bytes header = {0}, data = {0};
    layout array = {0};
    size_t size;

    if (!pd_npy_has_magic(*block))
        return fail_damaged(err);
    if (!split(*block, &header, &data, err) || !parse_header(header, &array, err))
        return false;
    if (!pd_tensor_size(array.dtype, &array.shape, &size))
        return fail_damaged(err);
    if (size != data.size)
        return pd_fail(err, PD_BAD_INPUT, "%s %s takes %zu bytes, but the file has %zu; %s", pd_dtype_name(array.dtype),
                       pd_shape_format(&array.shape).text, size, data.size,
                       size > data.size ? "it was cut short" : "save one array to each file");
    if (array.is_big_endian)
        swap_bytes(data, pd_dtype_size(array.dtype));
    if (!make_row_major(block, &data, &array, err))
        return false;
    *tensor = (pd_tensor){array.dtype, array.shape, data.data};
    return true;
}

bool pd_npy_pack(const pd_tensor *tensor, pd_bytes *file, pd_error *err)
{
    enum { HEADER_START = MAGIC_SIZE + VERSION_SIZE + sizeof(uint16_t), HEADER_ROOM = 128 + sizeof(pd_shape_text) };
    const size_t size = pd_tensor_bytes(tensor);
    char *start = malloc(HEADER_START + HEADER_ROOM + DATA_ALIGNMENT + size);

    if (!start)
        return pd_fail_memory(err);

    char *end = start + HEADER_START;
    end += sprintf(end, "{'descr': '<%s', 'fortran_order': False, 'shape': (", type_codes[tensor->dtype]);
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        end += sprintf(end, "%" PRId64 ",", tensor->shape.dims[axis]);
    end = stpcpy(end, ")}");
    while ((end + 1 - start) % DATA_ALIGNMENT != 0)
        *end++ = ' ';
    *end++ = '\n';

    const uint16_t length = (uint16_t)(end - start - HEADER_START);
    memcpy(mempcpy(start, MAGIC "\1\0", MAGIC_SIZE + VERSION_SIZE), &length, sizeof length);
    if (size > 0)
        memcpy(end, tensor->data, size);
    *file = (pd_bytes){(uint8_t *)start, (size_t)(end - start) + size};
    return true;
}
