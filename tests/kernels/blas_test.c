#include <pthread.h>
#include <unistd.h>

#include "kernels/blas.h"
#include "tests/support/test.h"

enum { THREADS = 700, SIDE = 8 };

static pthread_barrier_t start;

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names */
void *__real_blas_memory_alloc(int position);
void *__wrap_blas_memory_alloc(int position);

/* Holds each caller with its buffer, as a machine with many cores would. */
void *__wrap_blas_memory_alloc(int position)
{
    void *buffer = __real_blas_memory_alloc(position);

    usleep(50000);
    return buffer;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

static void *multiply(void *corner)
{
    static float ones[SIDE * SIDE] = {1, 1, 1, 1, 1, 1, 1, 1};
    float y[SIDE * SIDE];

    pthread_barrier_wait(&start);
    pd_blas_multiply(y, SIDE, (pd_blas_matrix){ones, SIDE}, (pd_blas_matrix){ones, SIDE}, SIDE, SIDE, SIDE);
    *(float *)corner = y[0];
    return NULL;
}

START_TEST(more_threads_than_openblas_has_buffers_get_their_products)
{
    static pthread_t threads[THREADS];
    static float corners[THREADS];
    pd_error err;

    assert_ok(pd_blas_start(&err), err);
    pthread_barrier_init(&start, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, multiply, &corners[i]), 0);
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_float_eq(corners[i], 1);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, more_threads_than_openblas_has_buffers_get_their_products);
}
