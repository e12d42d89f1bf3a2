/* Overlap: the second half of a ConvTranspose. Adds each pixel's product with each tap to the pixel it lands on. */
#include "engine/ops/convolution.h"

typedef struct {
    const pd_kernels *kernels;
    pd_conv conv;
} overlap;

/* `products` are one input pixel's, and `image` is the output from its group's first filter on. */
static void spread_pixel(const overlap *params, size_t pixel, const float *products, float *image)
{
    const pd_window_axis *axes = params->conv.axes;
    const int64_t filters = params->conv.filters, width = filters / params->conv.groups;
    int64_t origins[PD_WINDOW_RANK];
    pd_tap_range inside[PD_WINDOW_RANK];

    for (size_t i = PD_WINDOW_RANK; i-- > 0; pixel /= axes[i].input) {
        origins[i] = (int64_t)pixel % axes[i].input * axes[i].stride - axes[i].pad_before;
        inside[i] = pd_taps_inside(&axes[i], origins[i], axes[i].output);
    }

    /* Taps that land side by side are added in one go. */
    const int64_t span = width == filters && axes[2].dilation == 1 ? inside[2].end - inside[2].first : 1;

    for (int64_t d = inside[0].first; d < inside[0].end; d++)
        for (int64_t h = inside[1].first; h < inside[1].end; h++) {
            const int64_t line =
                (origins[0] + d * axes[0].dilation) * axes[1].output + origins[1] + h * axes[1].dilation;

            for (int64_t w = inside[2].first; w < inside[2].end; w += span) {
                const float *from = products + ((d * axes[1].kernel + h) * axes[2].kernel + w) * width;
                float *to = image + (line * axes[2].output + origins[2] + w * axes[2].dilation) * filters;

                params->kernels->binary[PD_BINARY_ADD](to, to, 1, from, 1, span * width);
            }
        }
}

static bool run_overlap(const pd_step *step, pd_frame *frame)
{
    const overlap *params = step->params;
    const pd_conv *conv = &params->conv;
    const size_t width = conv->filters / conv->groups, per_pixel = pd_conv_taps(conv) * width;
    const size_t pixels = pd_conv_input_pixels(conv), image_size = pd_conv_output_pixels(conv) * conv->filters;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        const float *products = pd_in(step, frame, 0, sample);
        float *y = pd_out(step, frame, 0, sample);

        memset(y, 0, conv->batch * image_size * sizeof *y);
        for (int64_t group = 0; group < conv->groups; group++)
            for (int64_t image = 0; image < conv->batch; image++)
                for (size_t pixel = 0; pixel < pixels; pixel++, products += per_pixel) {
                    spread_pixel(params, pixel, products, y + image * image_size + group * width);
                    pd_worked(frame, 30 + per_pixel / 8);
                }
    }
    return true;
}

static bool compile_overlap(pd_node *node)
{
    overlap *params = pd_params(node, sizeof *params);

    if (!params)
        return false;
    params->kernels = node->kernels;
    node->run = run_overlap;
    node->flops = node->inputs[0]->count;
    return pd_conv_output(node, &params->conv);
}

const pd_op pd_overlap_ops[] = {
    {"Overlap", 1, 2, 1, compile_overlap, .flags = PD_OP_INTERNAL},
    {0},
};
