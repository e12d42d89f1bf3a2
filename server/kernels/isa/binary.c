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

PD_INLINE void zip_each_row(binary_function *function, float *y, pd_binary_operand a, pd_binary_operand b, size_t count,
                            size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        zip(function, y + row * count, a.at + row * a.row_step, a.step, b.at + row * b.row_step, b.step, count);
}

/* Has a copy of the loops for the commonest steps, which keeps their tests out of a short row. */
PD_INLINE void zip_rows(binary_function *function, float *y, pd_binary_operand a, pd_binary_operand b, size_t count,
                        size_t rows)
{
    if (a.step && b.step)
        zip_each_row(function, y, (pd_binary_operand){a.at, 1, a.row_step}, (pd_binary_operand){b.at, 1, b.row_step},
                     count, rows);
    else
        zip_each_row(function, y, a, b, count, rows);
}

/* clang-format off */
#define FUNCTIONS(X) \
    X(ADD, add, a + b) \
    X(SUBTRACT, subtract, a - b) \
    X(MULTIPLY, multiply, a * b) \
    X(DIVIDE, divide, a / b) \
    X(MIN, min, vec_select(vec_is_nan(a), a, vec_min(a, b))) \
    X(MAX, max, vec_select(vec_is_nan(a), a, vec_max(a, b))) \
    X(PRELU, prelu, vec_select(a < 0, a * b, a)) \
    X(POWER, power, vec_pow(a, b))

#define DEFINE(kind, name, expression) \
    PD_INLINE vec name##_of(vec a, vec b) \
    { return expression; } \
    static void zip_##name(float *y, const float *a, size_t a_step, const float *b, size_t b_step, size_t count) \
    { zip(name##_of, y, a, a_step, b, b_step, count); } \
    static void zip_rows_##name(float *y, const pd_binary_operand operands[2], size_t count, size_t rows) \
    { zip_rows(name##_of, y, operands[0], operands[1], count, rows); }
#define ENTRY(kind, name, expression) [PD_BINARY_##kind] = zip_##name,
#define ROWS_ENTRY(kind, name, expression) [PD_BINARY_##kind] = zip_rows_##name,

FUNCTIONS(DEFINE)

pd_binary_kernel *const PD_PER_ISA(pd_binary_kernels)[PD_BINARY_COUNT] = {FUNCTIONS(ENTRY)};
pd_binary_rows_kernel *const PD_PER_ISA(pd_binary_rows_kernels)[PD_BINARY_COUNT] = {FUNCTIONS(ROWS_ENTRY)};
/* clang-format on */
