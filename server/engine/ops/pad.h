/* Padding, for the operators that do their own. */
#ifndef PD_PAD_H
#define PD_PAD_H

#include "engine/op.h"

typedef struct {
    int64_t before[PD_MAX_RANK], after[PD_MAX_RANK];
} pd_padding;

/* If x is another value with zeros around it, on none of the axes in `fixed_axes`,
 * gives that value and how many zeros each axis has. Else x, with no padding. */
pd_value *pd_unpadded(pd_node *node, pd_value *x, unsigned fixed_axes, pd_padding *padding);

/* Unlike a Pad, it lets no transpose pass. No padding is negative. */
pd_value *pd_pad_with_zeros(pd_node *node, pd_value *x, const pd_padding *padding);

#endif
