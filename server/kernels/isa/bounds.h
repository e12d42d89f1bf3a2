/* The activations that are a clamp, which kernels apply to sums that are still in registers. */
#ifndef PD_BOUNDS_H
#define PD_BOUNDS_H

#include <math.h>

#include "kernels/kernels.h"

typedef struct {
    float low, high;
} pd_bounds;

#define PD_NO_BOUNDS ((pd_bounds){-INFINITY, INFINITY})

static inline bool pd_is_clamp(const pd_activation *activation)
{
    return activation->kind == PD_UNARY_IDENTITY || activation->kind == PD_UNARY_RELU ||
           activation->kind == PD_UNARY_CLIP;
}

/* No bounds for an activation that is not a clamp. */
static inline pd_bounds pd_bounds_of(const pd_activation *activation)
{
    if (activation->kind == PD_UNARY_CLIP)
        return (pd_bounds){activation->alpha, activation->beta};
    return (pd_bounds){activation->kind == PD_UNARY_RELU ? 0 : -INFINITY, INFINITY};
}

#endif
