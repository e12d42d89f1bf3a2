/* The transforms of Winograd's F(4x4, 3x3), which needs 36 multiplications where a convolution has 144.
 *
 * It evaluates at 0, 1, -1, 2, -2 and infinity (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks").
 * Channels come last, and a transformed tile's points lie `plane` floats apart.
 *
 * Threads: nothing here is kept between calls. */
#ifndef PD_WINOGRAD_H
#define PD_WINOGRAD_H

#include "kernels/matrix.h"

enum {
    PD_WINOGRAD_OUTPUT = 4,
    PD_WINOGRAD_INPUT = 6,
    PD_WINOGRAD_POINTS = PD_WINOGRAD_INPUT * PD_WINOGRAD_INPUT,
    PD_WINOGRAD_TAPS = 3 * 3,
};

/* Where a tile of the output goes. */
typedef struct pd_winograd_tile {
    float *y;
    const float *residual; /* lies as y does; may be NULL */
    const float *bias;
    size_t channels, line_stride;
    size_t rows, columns; /* fewer than PD_WINOGRAD_OUTPUT at an edge */
    pd_activation activation;
} pd_winograd_tile;

/* From filters[columns][depth][3][3] to the packed form of each point's matrix, one after another. */
void pd_winograd_pack(const pd_kernels *kernels, const pd_matrix *matrix, uint8_t *memory, const float *filters);

#endif
