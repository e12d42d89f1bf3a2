#include "common/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *pd_dtype_name(pd_dtype dtype)
{
    static const char *const names[] = {
        [PD_FLOAT32] = "float32", [PD_UINT8] = "uint8",     [PD_INT8] = "int8",     [PD_UINT16] = "uint16",
        [PD_INT16] = "int16",     [PD_INT32] = "int32",     [PD_INT64] = "int64",   [PD_BOOL] = "bool",
        [PD_FLOAT16] = "float16", [PD_FLOAT64] = "float64", [PD_UINT32] = "uint32", [PD_UINT64] = "uint64",
    };

    return pd_dtype_size(dtype) ? names[dtype] : "unknown";
}

bool pd_tensor_size(pd_dtype dtype, const pd_shape *shape, size_t *size)
{
    /* Empty axes are left out of the product, so that they cannot hide an overflow among the others. */
    int64_t product = (int64_t)pd_dtype_size(dtype);
    bool is_empty = false;

    if (product == 0 || shape->rank > PD_MAX_RANK)
        return false;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 0)
            is_empty = true;
        else if (shape->dims[axis] < 0 || __builtin_mul_overflow(product, shape->dims[axis], &product))
            return false;
    }
    *size = is_empty ? 0 : (size_t)product;
    return true;
}

pd_shape_text pd_shape_format(const pd_shape *shape)
{
    pd_shape_text result = {"["};
    char *end = result.text + 1;

    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (axis > 0)
            end = stpcpy(end, ", ");
        if (shape->dims[axis] == PD_FREE)
            *end++ = axis == 0 ? 'N' : '?';
        else
            end += sprintf(end, "%" PRId64, shape->dims[axis]);
    }
    *end = ']';
    return result;
}
