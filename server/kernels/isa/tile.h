/* The innermost piece of a product: a few rows by a few vectors of sums, kept in registers.
 *
 * Every shape of tile adds an output's terms one by one in input order, so it
 * does not matter which shape an output falls in, nor where the depth is cut. */
#ifndef PD_TILE_H
#define PD_TILE_H

#include "kernels/isa/bounds.h"
#include "kernels/isa/vec.h"
#include "kernels/product.h"

enum { PD_TILE_PICKS_AHEAD = 6 };

typedef struct {
    const float *const *x; /* the start of each row */
    size_t x_shift;        /* added to each */
    size_t depth;
    const uint32_t *offsets; /* if set, where in a row each input lies */

    /* For one row. If set, the `depth` inputs to use, followed by PD_TILE_PICKS_AHEAD valid ones to prefetch. */
    const uint16_t *picks;
    bool is_cached; /* with picks: the weights are in the L1 cache already */

    const float *weights;
    size_t weight_stride;  /* from one input to the next */
    size_t strip_stride;   /* from one strip of PD_TILE_VECTORS to the next */
    const float *bias;     /* padded to whole vectors; NULL to go on from the sums in y */
    const float *residual; /* may be NULL */
    float *y;
    size_t y_stride;
    size_t last_lanes; /* how much of the last vector exists */
    pd_bounds bounds;

    /* For several rows: the weights that come next, and the bytes of them to prefetch at each input. */
    const char *ahead;
    size_t ahead_step;
} pd_tile;

/* Runs `count` tiles, one below the other, and moves `ahead` on. Tiles of one row come one at a time. */
typedef void pd_tile_kernel(pd_tile *tile, size_t first_row, size_t count);

/* By rows - 1 and vectors - 1: every shape of up to 12 sums, or 24 with 16 lanes, that is at most two strips wide
 * unless it has one row. */
extern pd_tile_kernel *const PD_PER_ISA(pd_tile_kernels)[PD_TILE_ROWS][PD_PANEL_VECTORS];

#endif
