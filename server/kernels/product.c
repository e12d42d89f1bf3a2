#include "kernels/product.h"

#include "common/util.h"
#include "kernels/blas.h"

enum {
    GATHERED_ROWS = 256,  /* copied side by side for one call of OpenBLAS */
    ACTIVATION_RUN = 4096 /* elements between two looks at the pacer */
};

static void activate_run(const pd_kernels *kernels, const pd_activation *activation, float *y, size_t count,
                         const pd_pacer *pacer)
{
    for (size_t done = 0; done < count; done += ACTIVATION_RUN) {
        size_t part = PD_MIN(count - done, ACTIVATION_RUN);

        pd_activate(kernels, activation, y + done, y + done, part);
        pd_pace(pacer, part / 2);
    }
}

void pd_activate_rows(const pd_kernels *kernels, const pd_product *product, float *y, size_t rows,
                      const pd_pacer *pacer)
{
    const size_t columns = product->matrix.columns;

    if (product->y_stride == columns)
        activate_run(kernels, &product->activation, y, rows * columns, pacer);
    else
        for (size_t row = 0; row < rows; row++)
            activate_run(kernels, &product->activation, y + row * product->y_stride, columns, pacer);
}

static bool is_scattered(const pd_product *product)
{
    return product->depth_offsets || product->row_offsets;
}

size_t pd_product_scratch_size(const pd_product *product)
{
    bool gathers = product->matrix.layout == PD_LAYOUT_BLAS && is_scattered(product);

    return gathers ? GATHERED_ROWS * product->matrix.depth * sizeof(float) : 0;
}

static void gather_rows(const pd_product *product, pd_row_cursor *cursor, size_t rows, float *to)
{
    for (size_t row = 0; row < rows; row++) {
        const float *from = pd_next_row(product, cursor);

        for (size_t k = 0; k < product->matrix.depth; k++)
            *to++ = from[product->depth_offsets ? product->depth_offsets[k] : k];
    }
}

static void finish_rows(const pd_kernels *kernels, const pd_product *product, const pd_operands *operands, size_t first,
                        size_t rows)
{
    pd_binary_kernel *add = kernels->binary[PD_BINARY_ADD];

    for (size_t row = first; row < first + rows; row++) {
        float *y = operands->y + row * product->y_stride;

        add(y, y, 1, product->matrix.bias, 1, product->matrix.columns);
        if (operands->residual)
            add(y, y, 1, operands->residual + row * product->y_stride, 1, product->matrix.columns);
    }
    if (product->activation.kind != PD_UNARY_IDENTITY)
        pd_activate_rows(kernels, product, operands->y + first * product->y_stride, rows, &operands->pacer);
}

void pd_multiply_with_blas(const pd_kernels *kernels, const pd_product *product, const pd_operands *operands)
{
    const pd_matrix *matrix = &product->matrix;
    const size_t block = is_scattered(product) ? GATHERED_ROWS : operands->rows;
    pd_row_cursor cursor = {operands->x};

    for (size_t first = 0; first < operands->rows; first += block) {
        const size_t rows = PD_MIN(block, operands->rows - first);
        pd_blas_matrix x = {operands->x, product->x_stride};

        if (is_scattered(product)) {
            gather_rows(product, &cursor, rows, operands->scratch);
            x = (pd_blas_matrix){operands->scratch, matrix->depth};
        }
        pd_blas_multiply(operands->y + first * product->y_stride, product->y_stride, x,
                         (pd_blas_matrix){matrix->weights, matrix->columns}, rows, matrix->columns, matrix->depth);
        pd_pace(&operands->pacer, pd_multiply_adds_ns(rows * matrix->columns * matrix->depth, kernels->lanes));
        finish_rows(kernels, product, operands, first, rows);
    }
}
