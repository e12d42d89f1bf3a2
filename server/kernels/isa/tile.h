/* The innermost piece of a product: a few rows by a few vectors of sums, kept in registers.
 *
 * Every shape of tile adds an output's terms one by one in input order, so it
 * does not matter which shape an output falls in, nor where the depth is cut. */
#ifndef PD_TILE_H
#define PD_TILE_H

#include "kernels/isa/bounds.h"
#include "kernels/isa/vec.h"
#include "kernels/product.h"

enum { PD_TILE_PICKS_AHEAD = 8 };

typedef struct {
    const float *const *x; /* the start of each row */
    size_t x_shift;        /* added to each */
    size_t depth;
    const uint32_t *offsets; /* if set, where in a row each input lies */

    /* For one row. If set, the `depth` inputs to use, followed by PD_TILE_PICKS_AHEAD valid ones to prefetch. */
    const uint16_t *picks;

    const float *weights;
    size_t weight_stride;
    const float *start; /* the bias, or the sums so far */
    size_t start_stride;
    const float *residual; /* may be NULL */
    float *y;
    size_t y_stride;
    size_t last_lanes; /* how much of the last vector exists */
    pd_bounds bounds;

    /* For several rows: the weights that come next, and the bytes of them to prefetch at each input. */
    const char *ahead;
    size_t ahead_step;
} pd_tile;

typedef void pd_tile_kernel(const pd_tile *tile);

/* By rows - 1 and vectors - 1. */
extern pd_tile_kernel *const PD_PER_ISA(pd_tile_kernels)[PD_TILE_ROWS][PD_PANEL_VECTORS];

/* The most vectors that a tile of so many rows can have. */
static inline size_t pd_tile_vectors(size_t rows)
{
    return rows == 1 ? PD_PANEL_VECTORS : rows <= 3 ? 4 : PD_TILE_VECTORS(PD_LANES);
}

#endif
