/* Functions of two elements. */
#include "kernels/isa/parts.h"
#include "kernels/isa/vec_math.h"

typedef vec binary_function(vec a, vec b);

PD_INLINE void zip(binary_function *function, float *y, const float *a, size_t a_step, const float *b, size_t b_step,
                   size_t count)
{
    if (count == 0)
        return;

    const vec a_first = vec_splat(*a), b_first = vec_splat(*b);
    size_t i = 0;

    for (; i + PD_LANES <= count; i += PD_LANES)
        vec_store(y + i, function(a_step ? vec_load(a + i) : a_first, b_step ? vec_load(b + i) : b_first));
    if (i < count) {
        vec a_rest = a_step ? vec_load_part(a + i, count - i) : a_first;
        vec b_rest = b_step ? vec_load_part(b + i, count - i) : b_first;

        vec_store_part(y + i, function(a_rest, b_rest), count - i);
    }
}

#define BINARY(name, expression)                                                                           \
    PD_INLINE vec name##_of(vec a, vec b)                                                                  \
    {                                                                                                      \
        return expression;                                                                                 \
    }                                                                                                      \
    static void name(float *y, const float *a, size_t a_step, const float *b, size_t b_step, size_t count) \
    {                                                                                                      \
        zip(name##_of, y, a, a_step, b, b_step, count);                                                    \
    }

BINARY(zip_add, a + b)
BINARY(zip_subtract, a - b)
BINARY(zip_multiply, (a * b))
BINARY(zip_divide, a / b)
BINARY(zip_min, vec_select(vec_is_nan(a), a, vec_min(a, b)))
BINARY(zip_max, vec_select(vec_is_nan(a), a, vec_max(a, b)))
BINARY(zip_prelu, vec_select(a < 0, (a * b), a))
BINARY(zip_power, vec_pow(a, b))

pd_binary_kernel *const PD_PER_ISA(pd_binary_kernels)[PD_BINARY_COUNT] = {
    [PD_BINARY_ADD] = zip_add,       [PD_BINARY_SUBTRACT] = zip_subtract, [PD_BINARY_MULTIPLY] = zip_multiply,
    [PD_BINARY_DIVIDE] = zip_divide, [PD_BINARY_MIN] = zip_min,           [PD_BINARY_MAX] = zip_max,
    [PD_BINARY_PRELU] = zip_prelu,   [PD_BINARY_POWER] = zip_power,
};
