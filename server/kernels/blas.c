#include "kernels/blas.h"

#include <cblas.h>
#include <stdlib.h>

#include "common/util.h"
#include "kernels/cpu.h"

/* OpenBLAS reads the environment in a constructor of its own, which runs after this one. */
__attribute__((constructor(101))) static void configure(void)
{
    setenv("OPENBLAS_NUM_THREADS", "1", true);
#ifdef __x86_64__
    /* Left to itself, it gives a CPU newer than its list the kernels of 2004. */
    if (pd_cpu_has_avx2())
        setenv("OPENBLAS_CORETYPE", pd_cpu_has_avx512() ? "SkylakeX" : "Haswell", false);
#endif
}

const char *pd_blas_core(void)
{
    return openblas_get_corename();
}

void pd_blas_multiply(float *y, size_t y_stride, pd_blas_matrix a, pd_blas_matrix b, size_t rows, size_t columns,
                      size_t depth)
{
    /* sgemm would copy all of b for the one row; sgemv leaves y unwritten if there is nothing to sum. */
    if (rows == 1 && depth > 0)
        cblas_sgemv(CblasRowMajor, CblasTrans, depth, columns, 1, b.data, b.stride, a.data, 1, 0, y, 1);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, depth, 1, a.data, PD_MAX(a.stride, 1),
                    b.data, b.stride, 0, y, y_stride);
}

bool pd_blas_start(pd_error *err)
{
    enum { SIDE = 19, SUM_OF_STEPS = SIDE * (SIDE - 1) / 2 };
    float a[SIDE * SIDE], b[SIDE * SIDE], y[SIDE * SIDE];

    /* Small whole numbers, so that every order of summing gives the same answer. */
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            a[row * SIDE + column] = row + column;
            b[row * SIDE + column] = column + 1;
        }
    pd_blas_multiply(y, SIDE, (pd_blas_matrix){a, SIDE}, (pd_blas_matrix){b, SIDE}, SIDE, SIDE, SIDE);
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            if (y[row * SIDE + column] != (float)((row * SIDE + SUM_OF_STEPS) * (column + 1)))
                return pd_fail(err, PD_SYSTEM,
                               "OpenBLAS's %s kernels get a known product wrong; set OPENBLAS_CORETYPE to another kind",
                               pd_blas_core());
    return true;
}
