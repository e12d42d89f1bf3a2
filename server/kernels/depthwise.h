/* A stretch of pixels of a depthwise convolution, channels last, that all use the same taps.
 *
 * Threads: it is a call's arguments, and nothing in it is kept. */
#ifndef PD_DEPTHWISE_H
#define PD_DEPTHWISE_H

#include "kernels/kernels.h"

typedef struct {
    const float *x;       /* the channels that the first pixel multiplies */
    const float *weights; /* aligned, and padded to whole vectors */
} pd_depthwise_tap;

typedef struct pd_depthwise_run {
    const pd_depthwise_tap *taps;
    size_t tap_count;
    size_t channels, pixels;
    size_t x_stride;       /* floats from one pixel's input to the next's */
    const float *bias;     /* as the weights */
    const float *residual; /* may be NULL */
    float *y;
    pd_activation activation;
} pd_depthwise_run;

#endif
