/* A product with a narrow matrix, as dot products: the lanes share each sum, and are added up at the end. */
#include "common/util.h"
#include "kernels/isa/bounds.h"
#include "kernels/isa/parts.h"
#include "kernels/product.h"

enum { GROUP = PD_LANES == 4 ? 4 : 8 }; /* columns at a time */

/* Lane i of the result is the total of sums[i]. Each round halves the lanes of two vectors and merges them. */
PD_INLINE vec totals(vec sums[GROUP], int count)
{
    PD_UNROLL
    for (int round = 0; round < __builtin_ctz(PD_LANES); round++) {
        const int distance = 1 << round;
        const ivec is_upper = (vec_lane_numbers() & distance) != 0;

        PD_UNROLL
        for (int i = 0; i < count; i += 2 * distance) {
            vec first = sums[i], second = i + distance < count ? sums[i + distance] : first;

            sums[i] = i + distance < count ? vec_select(is_upper, second, first) +
                                                 vec_swap(vec_select(is_upper, first, second), distance)
                                           : first + vec_swap(first, distance);
        }
    }
    return sums[0];
}

PD_INLINE void add_inputs(vec sums[GROUP], int count, vec inputs, const float *weights, size_t stride)
{
    PD_UNROLL
    for (int i = 0; i < count; i++)
        sums[i] = vec_fma(inputs, *(const vec *)(weights + i * stride), sums[i]);
}

PD_INLINE vec dots(const pd_matrix *matrix, const float *x, size_t column, int count)
{
    const float *weights = matrix->weights + column * matrix->padded_depth;
    vec sums[GROUP] = {0};
    size_t k = 0;

    for (; k + PD_LANES <= matrix->depth; k += PD_LANES)
        add_inputs(sums, count, vec_load(x + k), weights + k, matrix->padded_depth);
    if (k < matrix->depth)
        add_inputs(sums, count, vec_load_part(x + k, matrix->depth - k), weights + k, matrix->padded_depth);
    return totals(sums, count);
}

PD_INLINE void multiply_group(const pd_product *product, const pd_operands *operands, size_t column, int count)
{
    const pd_bounds bounds = pd_bounds_of(&product->activation);
    const vec bias = vec_load_part(product->matrix.bias + column, count);
    pd_row_cursor cursor = {operands->x};

    for (size_t row = 0; row < operands->rows; row++) {
        const size_t at = row * product->y_stride + column;
        vec sum = dots(&product->matrix, pd_next_row(product, &cursor), column, count) + bias;

        if (operands->residual)
            sum += vec_load_part(operands->residual + at, count);
        vec_store_part(operands->y + at, vec_clamp(sum, bounds.low, bounds.high), count);
        pd_pace(&operands->pacer, 4 + pd_stream_ns(product->matrix.depth * count) / 2);
    }
}

void PD_PER_ISA(pd_multiply_columns)(const pd_product *product, const pd_operands *operands)
{
    for (size_t column = 0; column < product->matrix.columns; column += GROUP) {
        const size_t count = PD_MIN(product->matrix.columns - column, GROUP);

        /* Unrolled, this gives each count a copy of its own, whose sums stay in registers. */
        PD_UNROLL
        for (int constant = 1; constant <= GROUP; constant++)
            if (count == (size_t)constant)
                multiply_group(product, operands, column, constant);
    }
    if (!pd_is_clamp(&product->activation))
        pd_activate_rows(&PD_PER_ISA(pd_kernels), product, operands->y, operands->rows, &operands->pacer);
}
