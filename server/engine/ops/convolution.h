/* What Conv and ConvTranspose tell the internal operators that they are lowered to. All of these give
 * [batch, spatial axes..., filters]. But for Overlap, their inputs are those of PD_FUSED_X.
 *
 *   Convolution  any groups; no padding. Weights [filters, a window's elements in the input's order].
 *   Depthwise    one filter for each channel. Weights [taps, channels].
 *   Winograd     3x3, with no stride, dilation or groups. Weights as Conv's.
 *   Overlap      adds up a ConvTranspose's products [groups, batch * pixels, taps * filters of a group].
 *
 * Threads: as in op.h. */
#ifndef PD_CONVOLUTION_H
#define PD_CONVOLUTION_H

#include <string.h>

#include "engine/ops/window.h"

/* Nothing but int64_t, so that it can travel as an attribute. */
typedef struct {
    int64_t batch, channels, filters, groups;
    int64_t reads_channels_first; /* for Convolution alone */
    int64_t rank;                 /* as in pd_window, as are the axes */
    pd_window_axis axes[PD_WINDOW_RANK];
} pd_conv;

static inline size_t pd_conv_taps(const pd_conv *conv)
{
    return conv->axes[0].kernel * conv->axes[1].kernel * conv->axes[2].kernel;
}

static inline size_t pd_conv_input_pixels(const pd_conv *conv)
{
    return conv->axes[0].input * conv->axes[1].input * conv->axes[2].input;
}

static inline size_t pd_conv_output_pixels(const pd_conv *conv)
{
    return conv->axes[0].output * conv->axes[1].output * conv->axes[2].output;
}

typedef struct {
    int64_t first, end;
} pd_tap_range;

/* The taps t for which origin + t * dilation lies in [0, size). */
static inline pd_tap_range pd_taps_inside(const pd_window_axis *axis, int64_t origin, int64_t size)
{
    pd_tap_range taps = {0, axis->kernel};

    if (origin < 0)
        taps.first = (axis->dilation - 1 - origin) / axis->dilation;
    if (origin + (axis->kernel - 1) * axis->dilation >= size)
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a dilation below 1 is refused
        taps.end = (size - origin + axis->dilation - 1) / axis->dilation;
    return taps;
}

/* In the emitted node's compile function: reads what was passed, and defines the output. */
bool pd_conv_output(pd_node *node, pd_conv *conv);

/* Whether Winograd applies, and is faster than Convolution. */
bool pd_winograd_pays(const pd_conv *conv);

#endif
