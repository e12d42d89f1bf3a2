/* Facts about element types and shapes. */
#ifndef PD_TENSOR_H
#define PD_TENSOR_H

#include "common/predictd_types.h"

/* Bytes per element; 0 for a number that names no pd_dtype. */
static inline size_t pd_dtype_size(pd_dtype dtype)
{
    static const uint8_t sizes[] = {
        [PD_FLOAT32] = 4, [PD_UINT8] = 1, [PD_INT8] = 1,    [PD_UINT16] = 2,  [PD_INT16] = 2,  [PD_INT32] = 4,
        [PD_INT64] = 8,   [PD_BOOL] = 1,  [PD_FLOAT16] = 2, [PD_FLOAT64] = 8, [PD_UINT32] = 4, [PD_UINT64] = 8,
    };

    return (size_t)dtype < sizeof sizes ? sizes[dtype] : 0;
}

static inline bool pd_dtype_is_float(pd_dtype dtype)
{
    return dtype == PD_FLOAT32 || dtype == PD_FLOAT64 || dtype == PD_FLOAT16;
}

/* NumPy's name, such as "float32". */
const char *pd_dtype_name(pd_dtype dtype);

/* The number of elements in a shape that is known to be sound. */
static inline size_t pd_shape_count(const pd_shape *shape)
{
    size_t count = 1;

    for (size_t axis = 0; axis < shape->rank; axis++)
        count *= (size_t)shape->dims[axis];
    return count;
}

static inline size_t pd_tensor_bytes(const pd_tensor *tensor)
{
    return pd_shape_count(&tensor->shape) * pd_dtype_size(tensor->dtype);
}

static inline bool pd_shape_equal(const pd_shape *a, const pd_shape *b)
{
    if (a->rank != b->rank)
        return false;
    for (size_t axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

/* The bytes of a tensor that a stranger described. False if its type, its rank
 * or a dimension is invalid, or if the size overflows. */
bool pd_tensor_size(pd_dtype dtype, const pd_shape *shape, size_t *size);

typedef struct {
    char text[PD_MAX_RANK * 22 + 3];
} pd_shape_text;

/* "[N, 17]". Returned by value, so that pd_shape_format(s).text can be a printf argument. */
pd_shape_text pd_shape_format(const pd_shape *shape);

#endif
