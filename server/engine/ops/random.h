/* The draws behind the random operators. */
#ifndef PD_RANDOM_H
#define PD_RANDOM_H

#include "engine/plan.h"

/* Fills y with midpoints of 2^23 equal parts of (0, 1), so never with 0 or 1. `stream` is the
 * node's random_stream, and `first`, a multiple of 8, is y's position among the sample's draws. */
void pd_draw_uniform(float *y, size_t count, const pd_draw *draw, uint64_t stream, size_t first);

#endif
