/* y = activation(x matrix + bias + residual), for any number of rows of x.
 *
 * The rows of x may be scattered, and so may a row's elements, which makes a
 * convolution a product with no copy of its windows. Unless the matrix is laid
 * out for OpenBLAS, a row gives the same bits whatever rows come with it.
 *
 * Threads: a product never changes while it runs, so threads may share it. */
#ifndef PD_PRODUCT_H
#define PD_PRODUCT_H

#include "common/util.h"
#include "kernels/matrix.h"
#include "kernels/pacer.h"

/* The sums that stay in registers: 12 of 16, or 24 of AVX-512's 32. */
enum { PD_TILE_ROWS = 6 };
#define PD_TILE_VECTORS(lanes) ((lanes) == PD_LANES_AVX512 ? 4 : 2)

/* Offsets and strides count floats. */
typedef struct pd_product {
    pd_matrix matrix;
    pd_activation activation;
    size_t x_stride, y_stride; /* the residual's rows lie as y's do */

    /* If set, element k of a row lies depth_offsets[k] from the row's start. */
    const uint32_t *depth_offsets;
    size_t run_length; /* if not 0, those come in runs of so many that lie side by side */

    /* If set, rows come in groups that lie x_stride apart, and row i of a group starts at row_offsets[i]. */
    const uint32_t *row_offsets;
    size_t group_rows;
} pd_product;

/* y overlaps neither x nor the residual. */
typedef struct pd_operands {
    const float *x;
    const float *residual; /* may be NULL */
    float *y;
    size_t rows;
    void *scratch; /* of pd_product_scratch_size() */
    pd_pacer pacer;
} pd_operands;

size_t pd_product_scratch_size(const pd_product *product);

void pd_multiply_with_blas(const pd_kernels *kernels, const pd_product *product, const pd_operands *operands);

static inline void pd_multiply(const pd_kernels *kernels, const pd_product *product, const pd_operands *operands)
{
    if (product->matrix.layout == PD_LAYOUT_PANELS)
        kernels->multiply_panels(product, operands);
    else if (product->matrix.layout == PD_LAYOUT_COLUMNS)
        kernels->multiply_columns(product, operands);
    else
        pd_multiply_with_blas(kernels, product, operands);
}

/* The size of the pieces when `total` is cut into as few as `limit` allows, all about equal. */
static inline size_t pd_even_piece(size_t total, size_t limit)
{
    return total <= limit ? total : pd_divide_up(total, pd_divide_up(total, limit));
}

/* Walks the starts of x's rows in order. */
typedef struct {
    const float *group;
    size_t row;
} pd_row_cursor;

static inline const float *pd_next_row(const pd_product *product, pd_row_cursor *cursor)
{
    const float *start = cursor->group + (product->row_offsets ? product->row_offsets[cursor->row] : 0);

    if (++cursor->row >= product->group_rows) {
        cursor->row = 0;
        cursor->group += product->x_stride;
    }
    return start;
}

/* Applies the product's activation to finished rows of y. */
void pd_activate_rows(const pd_kernels *kernels, const pd_product *product, float *y, size_t rows,
                      const pd_pacer *pacer);

#endif
