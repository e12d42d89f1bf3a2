#include "kernels/blas.h"

#include <cblas.h>
#include <limits.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "kernels/cpu.h"

/* Each call takes a buffer from a table of fixed size, and OpenBLAS crashes when it has none left. */
static sem_t buffers;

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

/* As its common.h defines NUM_BUFFERS. */
static unsigned buffer_count(void)
{
    const char *threads = strstr(openblas_get_config(), "MAX_THREADS=");

    return PD_MAX(50, threads ? 2 * (unsigned)strtoul(strchr(threads, '=') + 1, NULL, 10) : 0);
}

void pd_blas_multiply(float *y, size_t y_stride, pd_blas_matrix a, pd_blas_matrix b, size_t rows, size_t columns,
                      size_t depth)
{
    while (sem_wait(&buffers) != 0)
        continue;
    /* sgemm would copy all of b for the one row; sgemv leaves y unwritten if there is nothing to sum. */
    if (rows == 1 && depth > 0)
        cblas_sgemv(CblasRowMajor, CblasTrans, depth, columns, 1, b.data, b.stride, a.data, 1, 0, y, 1);
    else
        for (size_t row = 0; row < rows; row += INT_MAX)
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, PD_MIN(rows - row, INT_MAX), columns, depth, 1,
                        a.data + row * a.stride, PD_MAX(a.stride, 1), b.data, b.stride, 0, y + row * y_stride,
                        y_stride);
    sem_post(&buffers);
}

bool pd_blas_start(pd_error *err)
{
    enum { SIDE = 19, SUM_OF_STEPS = SIDE * (SIDE - 1) / 2 };
    float a[SIDE * SIDE], b[SIDE * SIDE], y[SIDE * SIDE];

    sem_init(&buffers, 0, buffer_count());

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
