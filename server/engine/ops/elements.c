#include "engine/ops/elements.h"

#define WIDEN(type)                    \
    for (size_t i = 0; i < count; i++) \
    wide[i] = *(const type *)(from + (ptrdiff_t)i * stride)

#define NARROW(type)                   \
    for (size_t i = 0; i < count; i++) \
    ((type *)to)[i] = (type)wide[i]

void pd_load_ints(int64_t *wide, const uint8_t *from, ptrdiff_t stride, pd_dtype dtype, size_t count)
{
    if (dtype == PD_UINT8 || dtype == PD_BOOL)
        WIDEN(uint8_t);
    else if (dtype == PD_INT8)
        WIDEN(int8_t); /* NOLINT(bugprone-signed-char-misuse): these are numbers */
    else if (dtype == PD_UINT16)
        WIDEN(uint16_t);
    else if (dtype == PD_INT16)
        WIDEN(int16_t);
    else if (dtype == PD_UINT32)
        WIDEN(uint32_t);
    else if (dtype == PD_INT32)
        WIDEN(int32_t);
    else
        WIDEN(int64_t);
}

void pd_store_ints(void *to, pd_dtype dtype, const int64_t *wide, size_t count)
{
    if (dtype == PD_BOOL)
        NARROW(bool);
    else if (pd_dtype_size(dtype) == 1)
        NARROW(uint8_t);
    else if (pd_dtype_size(dtype) == 2)
        NARROW(uint16_t);
    else if (pd_dtype_size(dtype) == 4)
        NARROW(uint32_t);
    else
        NARROW(int64_t);
}

int64_t pd_truncate(double value, pd_dtype dtype)
{
    size_t size = pd_dtype_size(dtype);
    uint64_t all_bits = size < sizeof(uint64_t) ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
    uint64_t greatest = pd_is_unsigned(dtype) ? all_bits : all_bits / 2;
    int64_t least = pd_is_unsigned(dtype) ? 0 : -(int64_t)greatest - 1;

    if (!(value > (double)least))
        return least;
    if (value >= (double)greatest)
        return (int64_t)greatest;
    return value < 0 ? (int64_t)value : (int64_t)(uint64_t)value;
}

static void carry_inputs(pd_node *node, size_t input_count)
{
    for (size_t i = 0; i < input_count; i++)
        pd_carry_broadcast(node, i, 0, node->outputs[0]->shape.rank, 0);
}

bool pd_elementwise_output(pd_node *node, size_t input_count, pd_dtype dtype)
{
    pd_shape shape = node->inputs[0]->shape;

    for (size_t i = 1; i < input_count; i++)
        if (!pd_broadcast(node, &shape, &node->inputs[i]->shape))
            return false;
    if (!pd_output(node, 0, dtype, &shape))
        return false;
    carry_inputs(node, input_count);
    return true;
}

bool pd_elementwise_result(pd_node *node, pd_value *value)
{
    if (!pd_set_output(node, 0, value))
        return false;
    carry_inputs(node, node->input_count);
    return true;
}
