#include "import/onnx/tensors.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/tensor.h"
#include "import/folder.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "raw_data is little-endian");

enum { STRING = ONNX__TENSOR_PROTO__DATA_TYPE__STRING, BFLOAT16 = ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16 };

static size_t element_size(pd_job *job, int32_t type)
{
    static const char *const others[] = {
        [14] = "complex64",
        "complex128",
        [17] = "float8e4m3fn",
        "float8e4m3fnuz",
        "float8e5m2",
        "float8e5m2fnuz",
        "uint4",
        "int4",
        "float4e2m1",
        "float8e8m0",
        "uint2",
        "int2",
    };
    const size_t size = type == BFLOAT16 ? 2 : pd_dtype_size((pd_dtype)type);

    if (size == 0 && (size_t)type < PD_COUNT(others) && others[type])
        pd_refuse(job, "its type %s is not supported; export the model with float32 weights", others[type]);
    if (size == 0)
        pd_refuse(job, "its data type %" PRId32 " is not supported", type);
    return size;
}

static size_t count_elements(pd_job *job, size_t rank, const int64_t *dims)
{
    size_t count = 1;

    for (size_t axis = 0; axis < rank; axis++)
        if (dims[axis] < 0 || __builtin_mul_overflow(count, dims[axis], &count) || count > INT32_MAX)
            pd_refuse(job, "its dimension %" PRId64 " is negative or makes it larger than 2 GiB", dims[axis]);
    return count;
}

static const char *external_entry(const Onnx__TensorProto *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (pd_same(tensor->external_data[i]->key, key))
            return tensor->external_data[i]->value;
    return NULL;
}

static size_t external_number(pd_job *job, const Onnx__TensorProto *tensor, const char *key, size_t otherwise)
{
    const char *text = external_entry(tensor, key);
    char *end;

    if (!text)
        return otherwise;
    const size_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end)
        pd_refuse(job, "the %s of its external data, \"%s\", is not a number", key, text);
    return number;
}

static pd_bytes read_external(pd_job *job, const Onnx__TensorProto *tensor, size_t size, const char *model_path)
{
    const char *name = external_entry(tensor, "location");
    const size_t length = external_number(job, tensor, "length", 0);

    if (!name)
        pd_refuse(job, "its data is external, but it names no file");
    if (!model_path)
        pd_refuse(job,
                  "its data is in the external file \"%s\", which a model sent as bytes may not read; save the "
                  "model as one file: onnx.save(onnx.load(\"model.onnx\"), \"whole.onnx\")",
                  name);
    if (length != 0 && length != size)
        pd_refuse(job, "its shape needs %zu bytes, but it has %zu in \"%s\"", size, length, name);
    return pd_read_beside(job, model_path, name, external_number(job, tensor, "offset", 0), size);
}

/* Narrow types travel in the low bytes of wider fields. */
static pd_bytes narrow(pd_job *job, const void *field, size_t count, size_t wide, size_t size)
{
    const pd_bytes data = {pd_alloc(job, count, size), count * size};

    for (size_t i = 0; i < count; i++)
        memcpy(data.data + i * size, (const char *)field + i * wide, size);
    return data;
}

static pd_bytes read_typed_field(pd_job *job, const Onnx__TensorProto *tensor, size_t size)
{
    switch (tensor->data_type) {
    case PD_FLOAT32:
        return (pd_bytes){(uint8_t *)tensor->float_data, tensor->n_float_data * size};
    case PD_FLOAT64:
        return (pd_bytes){(uint8_t *)tensor->double_data, tensor->n_double_data * size};
    case PD_INT64:
        return (pd_bytes){(uint8_t *)tensor->int64_data, tensor->n_int64_data * size};
    case PD_UINT32:
    case PD_UINT64:
        return narrow(job, tensor->uint64_data, tensor->n_uint64_data, sizeof(uint64_t), size);
    default:
        return narrow(job, tensor->int32_data, tensor->n_int32_data, sizeof(int32_t), size);
    }
}

/* A bfloat16 is the upper half of a float32. */
static pd_bytes widen_bfloat16(pd_job *job, pd_bytes halves)
{
    const pd_bytes floats = {pd_alloc(job, halves.size, 2), 2 * halves.size};

    for (size_t i = 0; i < halves.size; i += 2)
        memcpy(floats.data + 2 * i + 2, halves.data + i, 2);
    return floats;
}

static Onnx__TensorProto *plain_numbers(pd_job *job, Onnx__TensorProto *tensor, size_t count, const char *model_path)
{
    const size_t size = element_size(job, tensor->data_type);
    pd_bytes data = {tensor->raw_data.data, tensor->raw_data.len};

    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        data = read_external(job, tensor, count * size, model_path);
    else if (data.size == 0)
        data = read_typed_field(job, tensor, size);
    if (data.size != count * size)
        pd_refuse(job, "its shape needs %zu bytes, but it has %zu; the file is damaged", count * size, data.size);

    if (tensor->data_type == BFLOAT16)
        return pd_new_tensor(job, tensor->name, PD_FLOAT32, tensor->n_dims, tensor->dims, widen_bfloat16(job, data));
    for (size_t i = 0; tensor->data_type == PD_BOOL && i < data.size; i++)
        data.data[i] = data.data[i] != 0;
    return pd_new_tensor(job, tensor->name, tensor->data_type, tensor->n_dims, tensor->dims, data);
}

Onnx__TensorProto *pd_plain_tensor(pd_job *job, Onnx__TensorProto *tensor, const char *model_path)
{
    job->subject = *tensor->name ? pd_format(job, "tensor \"%s\"", tensor->name) : "a constant";
    const size_t count = count_elements(job, tensor->n_dims, tensor->dims);

    if (tensor->segment)
        pd_refuse(job, "it is stored in segments, which are not supported");
    if (tensor->data_type != STRING)
        tensor = plain_numbers(job, tensor, count, model_path);
    else if (tensor->n_string_data != count)
        pd_refuse(job, "its shape needs %zu strings, but it has %zu", count, tensor->n_string_data);
    job->subject = NULL;
    return tensor;
}

/* Each value has either one index into the flattened tensor, or one for each axis. */
static size_t sparse_position(pd_job *job, const Onnx__SparseTensorProto *sparse, const Onnx__TensorProto *indices,
                              size_t value, size_t total)
{
    const size_t width = indices->n_dims == 1 ? 1 : sparse->n_dims;
    size_t position = 0;

    for (size_t axis = 0; axis < width; axis++) {
        const size_t extent = indices->n_dims == 1 ? total : (size_t)sparse->dims[axis];
        uint64_t index;

        memcpy(&index, indices->raw_data.data + (value * width + axis) * sizeof index, sizeof index);
        if (index >= extent)
            pd_refuse(job, "its index %" PRId64 " is out of range", (int64_t)index);
        position = position * extent + index;
    }
    return position;
}

Onnx__TensorProto *pd_dense_tensor(pd_job *job, const Onnx__SparseTensorProto *sparse, const char *model_path)
{
    if (!sparse->values || !sparse->indices)
        pd_refuse(job, "a sparse tensor lacks its values or its indices");
    const Onnx__TensorProto *values = pd_plain_tensor(job, sparse->values, model_path);
    const Onnx__TensorProto *indices = pd_plain_tensor(job, sparse->indices, model_path);

    job->subject = pd_format(job, "sparse tensor \"%s\"", values->name);
    const size_t size = element_size(job, values->data_type), count = values->raw_data.len / size;
    const size_t total = count_elements(job, sparse->n_dims, sparse->dims);
    if (indices->data_type != PD_INT64 ||
        indices->raw_data.len != count * sizeof(int64_t) * (indices->n_dims == 1 ? 1 : sparse->n_dims))
        pd_refuse(job, "its indices do not match its %zu values", count);

    const pd_bytes data = {pd_alloc(job, total, size), total * size};
    for (size_t i = 0; i < count; i++)
        memcpy(data.data + sparse_position(job, sparse, indices, i, total) * size, values->raw_data.data + i * size,
               size);
    job->subject = NULL;
    return pd_new_tensor(job, values->name, values->data_type, sparse->n_dims, sparse->dims, data);
}
