/* OpenBLAS, with no threads of its own.
 *
 * Threads: after pd_blas_start(), any number may multiply; those that OpenBLAS has no buffer for wait. */
#ifndef PD_BLAS_H
#define PD_BLAS_H

#include "common/error.h"

/* Checks one known product. */
bool pd_blas_start(pd_error *err);

/* The kernels that OpenBLAS chose, such as "Zen". */
const char *pd_blas_core(void);

typedef struct {
    const float *data;
    size_t stride; /* from one row to the next */
} pd_blas_matrix;

/* y[rows, columns] = a[rows, depth] b[depth, columns]. A row's bits depend on `rows` and on its position.
 * All sizes but `rows` must fit an int. */
void pd_blas_multiply(float *y, size_t y_stride, pd_blas_matrix a, pd_blas_matrix b, size_t rows, size_t columns,
                      size_t depth);

#endif
