/* Depthwise: cuts each line of the output into runs of pixels that have the same taps inside the input. */
#include "kernels/depthwise.h"

#include "engine/ops/convolution.h"
#include "kernels/matrix.h"
#include "kernels/pacer.h"

enum { RUN_WORK = 1 << 18 }; /* multiply-adds between two chances to pause */

typedef struct {
    const pd_kernels *kernels;
    pd_conv conv;
    pd_activation activation;
    const float *packed; /* the bias, then each tap's weights */
    size_t padded_channels;
    int64_t inner_end; /* along a line, where the pixels end whose last tap is inside */
    int64_t max_run;
} depthwise;

static size_t list_taps(const depthwise *params, const float *image, const int64_t pixel[PD_WINDOW_RANK],
                        pd_depthwise_tap *taps)
{
    const pd_window_axis *axes = params->conv.axes;
    int64_t origins[PD_WINDOW_RANK];
    pd_tap_range inside[PD_WINDOW_RANK];
    size_t count = 0;

    for (size_t i = 0; i < PD_WINDOW_RANK; i++) {
        origins[i] = pixel[i] * axes[i].stride - axes[i].pad_before;
        inside[i] = pd_taps_inside(&axes[i], origins[i], axes[i].input);
    }
    for (int64_t d = inside[0].first; d < inside[0].end; d++)
        for (int64_t h = inside[1].first; h < inside[1].end; h++) {
            const int64_t line =
                (origins[0] + d * axes[0].dilation) * axes[1].input + origins[1] + h * axes[1].dilation;

            for (int64_t w = inside[2].first; w < inside[2].end; w++)
                taps[count++] = (pd_depthwise_tap){
                    image + (line * axes[2].input + origins[2] + w * axes[2].dilation) * params->conv.channels,
                    params->packed + (1 + (d * axes[1].kernel + h) * axes[2].kernel + w) * params->padded_channels};
        }
    return count;
}

/* Leaves run->y and run->residual at the next line. */
static void convolve_line(const depthwise *params, const float *image, int64_t line, pd_depthwise_run *run,
                          pd_frame *frame)
{
    const pd_window_axis *axes = params->conv.axes;
    int64_t pixel[PD_WINDOW_RANK] = {line / axes[1].output, line % axes[1].output};

    for (; pixel[2] < axes[2].output; pixel[2] += (int64_t)run->pixels) {
        const bool is_inner = pixel[2] * axes[2].stride >= axes[2].pad_before && pixel[2] < params->inner_end;

        run->pixels = is_inner ? PD_MIN(params->inner_end - pixel[2], params->max_run) : 1;
        run->tap_count = list_taps(params, image, pixel, frame->scratch);
        params->kernels->depthwise(run);
        run->y += run->pixels * run->channels;
        if (run->residual)
            run->residual += run->pixels * run->channels;
        pd_worked(frame, 30 + pd_stream_ns(run->pixels * run->channels * (run->tap_count + 2)));
    }
}

static bool run_depthwise(const pd_step *step, pd_frame *frame)
{
    const depthwise *params = step->params;
    const pd_conv *conv = &params->conv;
    const float *x = pd_in(step, frame, PD_FUSED_X, 0);
    pd_depthwise_run run = {
        .taps = frame->scratch,
        .channels = conv->channels,
        .x_stride = conv->channels * conv->axes[2].stride,
        .bias = params->packed,
        .residual = pd_in(step, frame, PD_FUSED_RESIDUAL, 0),
        .y = pd_out(step, frame, 0, 0),
        .activation = params->activation,
    };

    for (size_t image = 0; image < frame->samples * conv->batch; image++)
        for (int64_t line = 0; line < conv->axes[0].output * conv->axes[1].output; line++)
            convolve_line(params, x + image * pd_conv_input_pixels(conv) * conv->channels, line, &run, frame);
    return true;
}

static bool compile_depthwise(pd_node *node)
{
    depthwise *params = pd_params(node, sizeof *params);

    node->fusion = (pd_fusion){true, .accepts_residual = true, .accepts_scale = true, .channel_axis = 1};
    node->run = run_depthwise;
    node->kernel = "depthwise";
    return params && pd_conv_output(node, &params->conv);
}

static bool pack_taps(pd_node *node, depthwise *params)
{
    const pd_value *weights = node->inputs[PD_FUSED_WEIGHTS], *bias = node->inputs[PD_FUSED_BIAS];
    const size_t taps = pd_conv_taps(&params->conv), channels = params->conv.channels;
    const size_t padded = params->padded_channels = pd_round_up(channels, node->kernels->lanes);
    const size_t size = (1 + taps) * padded * sizeof(float);
    bool is_new = false;
    float *packed = pd_packed_memory(node, &node->inputs[PD_FUSED_WEIGHTS], 2, padded, size, &is_new);

    if (packed && is_new) {
        memset(packed, 0, size);
        if (bias)
            memcpy(packed, bias->data, channels * sizeof *packed);
        for (size_t i = 0; i < weights->count; i++)
            packed[(1 + i / channels) * padded + i % channels] = pd_flush_denormal(((const float *)weights->data)[i]);
    }
    node->inputs[PD_FUSED_WEIGHTS] = node->inputs[PD_FUSED_BIAS] = NULL;
    return (params->packed = packed);
}

static bool prepare_depthwise(pd_node *node)
{
    depthwise *params = node->params;
    const pd_window_axis *line = &params->conv.axes[2];
    const size_t taps = pd_conv_taps(&params->conv);
    const int64_t room = line->input + line->pad_before - (line->kernel - 1) * line->dilation;

    params->kernels = node->kernels;
    params->activation = node->fusion.activation;
    params->inner_end = PD_MIN((room + line->stride - 1) / line->stride, line->output);
    params->max_run = (int64_t)pd_round_up(1 + RUN_WORK / (taps * params->conv.channels), 4);
    node->scratch_size = taps * sizeof(pd_depthwise_tap);
    node->flops = 2 * taps * node->outputs[0]->count;
    node->sample_ns = 30 + pd_stream_ns(taps * node->outputs[0]->count);
    return pack_taps(node, params);
}

const pd_op pd_depthwise_ops[] = {
    {"Depthwise", 2, 4, 1, compile_depthwise, prepare_depthwise, .flags = PD_OP_INTERNAL},
    {0},
};
