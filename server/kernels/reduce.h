/* Kernels that combine many floats into one: reductions, pooling and resampling.
 *
 * The order of each sum depends on its length alone, never on how many sums a call makes. */
#ifndef PD_KERNELS_REDUCE_H
#define PD_KERNELS_REDUCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    PD_REDUCE_SUM,
    PD_REDUCE_SUM_ABS,
    PD_REDUCE_SUM_SQUARES,
    PD_REDUCE_PRODUCT,
    PD_REDUCE_MAX,
    PD_REDUCE_MIN,
    PD_REDUCE_COUNT,
} pd_reduction;

enum { PD_BOX_RANK = 3 };

/* A line of equal boxes of pixels, each of which gives one pixel. Steps count floats. */
typedef struct {
    size_t count, step;
    size_t sizes[PD_BOX_RANK], steps[PD_BOX_RANK];
    size_t channels; /* the floats of a pixel, which lie side by side and are reduced apart */
    float scale;     /* multiplies each result */
} pd_boxes;

/* One term of a weighted sum of pixels. */
typedef struct {
    uint32_t pixel;
    float weight;
} pd_weighted_pixel;

/* Reduces each of `rows` runs of `length` floats, at least 1, and multiplies the result by `scale`. */
typedef void pd_rows_kernel(float *y, const float *x, size_t rows, size_t length, float scale);

/* An empty box gives the reduction's neutral element. */
typedef void pd_boxes_kernel(float *y, const float *x, const pd_boxes *boxes);

typedef struct pd_reduce_kernels {
    pd_rows_kernel *rows[PD_REDUCE_COUNT];
    pd_boxes_kernel *boxes[PD_REDUCE_COUNT];

    /* Where each row has its first or last maximum or minimum. A NaN beats every number. `length` fits an int32_t. */
    void (*find_extreme)(int64_t *y, const float *x, size_t rows, size_t length, bool minimum, bool last);

    /* Pixel i of y is the sum over taps [starts[i], starts[i + 1]). */
    void (*resample)(float *y, const float *x, size_t channels, size_t pixels, const size_t *starts,
                     const pd_weighted_pixel *taps);
} pd_reduce_kernels;

#endif
