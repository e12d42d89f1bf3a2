/* Kernels that rescale each row of a matrix by its own statistics. Rows are not empty. */
#ifndef PD_KERNELS_NORMALIZE_H
#define PD_KERNELS_NORMALIZE_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    PD_SOFTMAX,
    PD_LOG_SOFTMAX,
    PD_LOG_SUM_EXP, /* gives one float for each row */
    PD_SOFTMAX_COUNT,
} pd_softmax_kind;

typedef void pd_softmax_kernel(float *y, const float *x, size_t rows, size_t length);

/* y = (x - mean) / sqrt(variance + epsilon) * scale + bias */
typedef struct {
    size_t length;
    float epsilon;
    bool centers;              /* else the mean is taken to be 0 */
    const float *scale, *bias; /* `length` of each, or NULL */
} pd_standardization;

typedef struct pd_normalize_kernels {
    pd_softmax_kernel *softmax[PD_SOFTMAX_COUNT];
    void (*standardize)(float *y, const float *x, size_t rows, const pd_standardization *how);
} pd_normalize_kernels;

#endif
