/* Reads a model's constant tensors. */
#include "common/convert.h"
#include "engine/fingerprint.h"
#include "engine/source.h"

/* Up to this size a constant is known by its contents, so that copies of it count as one.
 * A larger one is known by its address, which is the same in a network and its extensions. */
enum { SMALL_BYTES = 256 };

bool pd_check_onnx_type(int64_t onnx_type, pd_error *err)
{
    bool is_listed = onnx_type >= 0 && onnx_type <= ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16;

    if (is_listed && pd_dtype_size((pd_dtype)onnx_type))
        return true;
    if (is_listed)
        pd_fail(err, PD_BAD_MODEL, "the element type %s",
                protobuf_c_enum_descriptor_get_value(&onnx__tensor_proto__data_type__descriptor, (int)onnx_type)->name);
    else
        pd_fail(err, PD_BAD_MODEL, "the element type %lld", (long long)onnx_type);
    pd_error_append(err, " is not supported; export the model with float32, integer and boolean tensors");
    return false;
}

static uint64_t fingerprint_form(const pd_tensor *tensor)
{
    return pd_mix_bytes(tensor->dtype, tensor->shape.dims, tensor->shape.rank * sizeof(int64_t));
}

uint64_t pd_tensor_fingerprint(const pd_tensor *tensor)
{
    return pd_mix_bytes(fingerprint_form(tensor), tensor->data, pd_tensor_bytes(tensor));
}

static bool read_shape(pd_tensor *tensor, const Onnx__TensorProto *proto, pd_error *err)
{
    size_t size;

    if (proto->n_dims > PD_MAX_RANK)
        return pd_fail(err, PD_BAD_MODEL, "it has %zu axes, and the limit is %d" PD_RAISE_RANK, proto->n_dims,
                       PD_MAX_RANK);
    tensor->shape.rank = proto->n_dims;
    for (size_t axis = 0; axis < proto->n_dims; axis++)
        tensor->shape.dims[axis] = proto->dims[axis];
    if (!pd_tensor_size(tensor->dtype, &tensor->shape, &size) || size != proto->raw_data.len)
        return pd_fail(err, PD_BAD_MODEL, "its %zu bytes do not match its shape %s", proto->raw_data.len,
                       pd_shape_format(&tensor->shape).text);
    return true;
}

/* As a Cast would: a double beyond float32's range, often a stand-in for infinity, becomes one. */
static float float_at(const pd_tensor *tensor, size_t i)
{
    if (tensor->dtype == PD_FLOAT16)
        return pd_half_to_float(((const uint16_t *)tensor->data)[i]);
    return (float)((const double *)tensor->data)[i];
}

static bool convert_to_held_type(pd_tensor *tensor, pd_arena *arena, pd_error *err)
{
    size_t count = pd_shape_count(&tensor->shape);
    pd_dtype held = pd_held_type(tensor->dtype);

    if (held == tensor->dtype && held != PD_BOOL && count)
        return true;

    void *data = pd_arena_alloc(arena, count, pd_dtype_size(held), err);
    if (!data)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (held == PD_BOOL)
            ((uint8_t *)data)[i] = ((const uint8_t *)tensor->data)[i] != 0;
        else
            ((float *)data)[i] = float_at(tensor, i);
    }
    tensor->dtype = held;
    tensor->data = data;
    return true;
}

bool pd_weight_read(pd_weight *weight, const Onnx__TensorProto *proto, pd_arena *arena, pd_error *err)
{
    pd_tensor *tensor = &weight->tensor;

    if (!pd_check_onnx_type(proto->data_type, err))
        return false;
    *tensor = (pd_tensor){.dtype = (pd_dtype)proto->data_type, .data = proto->raw_data.data};
    if (!read_shape(tensor, proto, err) || !convert_to_held_type(tensor, arena, err))
        return false;
    weight->fingerprint = proto->raw_data.len <= SMALL_BYTES
                              ? pd_tensor_fingerprint(tensor)
                              : pd_mix(fingerprint_form(tensor), (uintptr_t)proto->raw_data.data);
    return true;
}
