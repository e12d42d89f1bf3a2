/* The geometry of a sliding window, as pooling and convolution spell it in attributes. */
#ifndef PD_WINDOW_H
#define PD_WINDOW_H

#include "engine/op.h"

enum { PD_WINDOW_RANK = 3 };

/* Every field is in [0, INT32_MAX], so a product of two cannot overflow. */
typedef struct {
    int64_t input, output, kernel, stride, dilation, pad_before, pad_after;
} pd_window_axis;

/* From its first tap to its last. */
static inline int64_t pd_window_extent(const pd_window_axis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

/* A window of fewer than PD_WINDOW_RANK axes starts with trivial ones, of size 1. */
typedef struct {
    size_t rank;
    pd_window_axis axes[PD_WINDOW_RANK];
} pd_window;

/* Reads strides, dilations, pads, auto_pad and ceil_mode for an image of these sizes, or refuses. */
bool pd_window_read(pd_node *node, pd_ints image, pd_ints kernel, pd_window *window);

/* The axes that the model names: `rank` of them. */
static inline const pd_window_axis *pd_window_axes(const pd_window *window)
{
    return window->axes + PD_WINDOW_RANK - window->rank;
}

/* A list attribute of `count` numbers in [least, INT32_MAX], which are all `least` if it is absent. Else refuses. */
bool pd_window_list(pd_node *node, const char *name, size_t count, int64_t least, int64_t list[]);

#endif
