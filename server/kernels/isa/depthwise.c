/* A depthwise convolution, whose lanes are channels. Neighbouring pixels share each load of weights. */
#include "kernels/depthwise.h"

#include "common/util.h"
#include "kernels/isa/bounds.h"
#include "kernels/isa/parts.h"

enum { PIXELS = 4, VECTORS = 2 };

/* `lanes` is how much of each vector exists. */
PD_INLINE void convolve(const pd_depthwise_run *run, pd_bounds bounds, size_t pixel, int pixels, size_t channel,
                        int vectors, size_t lanes)
{
    vec sums[PIXELS * VECTORS];

    PD_UNROLL
    for (int i = 0; i < pixels * vectors; i++)
        sums[i] = vec_load(run->bias + channel + i / pixels * PD_LANES);
    for (const pd_depthwise_tap *tap = run->taps; tap < run->taps + run->tap_count; tap++) {
        const float *x = tap->x + pixel * run->x_stride + channel;

        PD_UNROLL
        for (int i = 0; i < pixels * vectors; i++)
            sums[i] = vec_fma(vec_load_up_to(x + i % pixels * run->x_stride + i / pixels * PD_LANES, lanes),
                              vec_load(tap->weights + channel + i / pixels * PD_LANES), sums[i]);
    }
    PD_UNROLL
    for (int i = 0; i < pixels * vectors; i++) {
        const size_t at = (pixel + i % pixels) * run->channels + channel + i / pixels * PD_LANES;

        if (run->residual)
            sums[i] += vec_load_up_to(run->residual + at, lanes);
        vec_store_up_to(run->y + at, vec_clamp(sums[i], bounds.low, bounds.high), lanes);
    }
}

PD_INLINE void convolve_pixels(const pd_depthwise_run *run, pd_bounds bounds, size_t pixel, int pixels)
{
    const int vectors = pixels == 1 ? 2 * VECTORS : VECTORS;
    size_t channel = 0;

    for (; channel + vectors * PD_LANES <= run->channels; channel += vectors * PD_LANES)
        convolve(run, bounds, pixel, pixels, channel, vectors, PD_LANES);
    for (; channel < run->channels; channel += PD_LANES)
        convolve(run, bounds, pixel, pixels, channel, 1, PD_MIN(run->channels - channel, PD_LANES));
}

void PD_PER_ISA(pd_depthwise)(const pd_depthwise_run *shared)
{
    const pd_depthwise_run run = *shared; /* a copy, which the stores cannot alias */
    const pd_bounds bounds = pd_bounds_of(&run.activation);
    size_t pixel = 0;

    for (; pixel + PIXELS <= run.pixels; pixel += PIXELS)
        convolve_pixels(&run, bounds, pixel, PIXELS);
    for (; pixel < run.pixels; pixel++)
        convolve_pixels(&run, bounds, pixel, 1);
    if (!pd_is_clamp(&run.activation))
        pd_activate(&PD_PER_ISA(pd_kernels), &run.activation, run.y, run.y, run.pixels * run.channels);
}
