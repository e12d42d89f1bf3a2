/* Winograd: a 3x3 convolution in tiles, as 36 products over the channels of a batch of transformed tiles. */
#include "kernels/winograd.h"

#include "engine/ops/convolution.h"
#include "engine/ops/packing.h"

enum { BATCH_FLOATS = 96 * 1024 }; /* transformed tiles that stay in the L2 cache */

typedef struct {
    const pd_kernels *kernels;
    pd_conv conv;
    pd_activation activation;
    size_t tiles_across, image_tiles;
    size_t batch_tiles;
    size_t input_plane, output_plane; /* floats from one point of the transformed tiles to the next */
    const float *zeros;
    pd_matrix matrices[PD_WINOGRAD_POINTS];
} winograd;

static size_t tiles_along(const pd_window_axis *axis)
{
    return pd_divide_up(axis->output, PD_WINOGRAD_OUTPUT);
}

/* Of the two transforms of one tile. */
static size_t transforms_ns(const pd_conv *conv)
{
    return 6 * (conv->channels + conv->filters);
}

/* The estimates are AVX2's. With few tiles, fetching four times the weights takes longer than the arithmetic saved. */
bool pd_winograd_pays(const pd_conv *conv)
{
    if (conv->rank != 2 || conv->groups != 1)
        return false;
    for (size_t i = 1; i < PD_WINDOW_RANK; i++)
        if (conv->axes[i].kernel != 3 || conv->axes[i].stride != 1 || conv->axes[i].dilation != 1)
            return false;

    const double tiles = (double)(tiles_along(&conv->axes[1]) * tiles_along(&conv->axes[2]));
    const double pairs = (double)(conv->channels * conv->filters), ns_per_pair = 1. / 46;
    const double idle_tiles = pairs > 128 * 128 ? 8 : 1, call_ns = 30;
    const double direct_ns = (double)pd_conv_output_pixels(conv) * 9 * pairs * ns_per_pair;

    return PD_WINOGRAD_POINTS * ((tiles + idle_tiles) * pairs * ns_per_pair + call_ns) +
               tiles * (double)transforms_ns(conv) <
           0.9 * direct_ns;
}

typedef struct {
    int64_t image, top, left;
} corner;

static corner corner_of(const winograd *params, size_t tile)
{
    const size_t within = tile % params->image_tiles;

    return (corner){tile / params->image_tiles, within / params->tiles_across * PD_WINOGRAD_OUTPUT,
                    within % params->tiles_across * PD_WINOGRAD_OUTPUT};
}

static void transform_input(const winograd *params, const float *x, size_t tile, float *points)
{
    const pd_window_axis *down = &params->conv.axes[1], *across = &params->conv.axes[2];
    const corner at = corner_of(params, tile);
    const float *pixels[PD_WINOGRAD_POINTS];

    for (int64_t i = 0, row = at.top - down->pad_before; i < PD_WINOGRAD_INPUT; i++, row++)
        for (int64_t j = 0, column = at.left - across->pad_before; j < PD_WINOGRAD_INPUT; j++, column++)
            pixels[i * PD_WINOGRAD_INPUT + j] =
                row >= 0 && row < down->input && column >= 0 && column < across->input
                    ? x + ((at.image * down->input + row) * across->input + column) * params->conv.channels
                    : params->zeros;
    params->kernels->winograd_input(points, params->input_plane, pixels, params->conv.channels);
}

static void transform_output(const pd_step *step, const pd_frame *frame, size_t tile, const float *points)
{
    const winograd *params = step->params;
    const int64_t height = params->conv.axes[1].output, width = params->conv.axes[2].output;
    const corner at = corner_of(params, tile);
    const size_t offset = ((at.image * height + at.top) * width + at.left) * params->conv.filters;
    const float *residual = pd_in(step, frame, PD_FUSED_RESIDUAL, 0), *bias = pd_in(step, frame, PD_FUSED_BIAS, 0);
    const pd_winograd_tile output = {
        .y = (float *)pd_out(step, frame, 0, 0) + offset,
        .residual = residual ? residual + offset : NULL,
        .bias = bias ? bias : params->zeros,
        .channels = params->conv.filters,
        .line_stride = width * params->conv.filters,
        .rows = PD_MIN(height - at.top, PD_WINOGRAD_OUTPUT),
        .columns = PD_MIN(width - at.left, PD_WINOGRAD_OUTPUT),
        .activation = params->activation,
    };

    params->kernels->winograd_output(&output, points, params->output_plane);
}

static void convolve_batch(const pd_step *step, pd_frame *frame, size_t first, size_t tiles)
{
    const winograd *params = step->params;
    const size_t channels = params->conv.channels, filters = params->conv.filters;
    float *inputs = frame->scratch, *outputs = inputs + PD_WINOGRAD_POINTS * params->input_plane;

    for (size_t i = 0; i < tiles; i++) {
        transform_input(params, pd_in(step, frame, PD_FUSED_X, 0), first + i, inputs + i * channels);
        pd_worked(frame, 6 * channels);
    }
    for (size_t point = 0; point < PD_WINOGRAD_POINTS; point++)
        pd_multiply(params->kernels, &(pd_product){params->matrices[point], .x_stride = channels, .y_stride = filters},
                    &(pd_operands){.x = inputs + point * params->input_plane,
                                   .y = outputs + point * params->output_plane,
                                   .rows = tiles,
                                   .pacer = pd_pacer_of(frame)});
    for (size_t i = 0; i < tiles; i++) {
        transform_output(step, frame, first + i, outputs + i * filters);
        pd_worked(frame, 6 * filters);
    }
}

static bool run_winograd(const pd_step *step, pd_frame *frame)
{
    const winograd *params = step->params;
    const size_t total = frame->samples * params->conv.batch * params->image_tiles;

    for (size_t first = 0, tiles; first < total; first += tiles) {
        tiles = total - first <= params->batch_tiles + PD_TILE_ROWS ? total - first : params->batch_tiles;
        convolve_batch(step, frame, first, tiles);
    }
    return true;
}

static bool compile_winograd(pd_node *node)
{
    winograd *params = pd_params(node, sizeof *params);

    node->fusion = (pd_fusion){true, .accepts_residual = true, .accepts_scale = true};
    node->run = run_winograd;
    return params && pd_conv_output(node, &params->conv);
}

/* An odd number of cache lines, so that a tile's points fall in different sets of the cache. */
static size_t plane_size(size_t tiles, size_t channels)
{
    const size_t line = PD_CACHE_LINE / sizeof(float);

    return (pd_divide_up((tiles + PD_TILE_ROWS) * channels, line) | 1) * line;
}

static void size_batches(pd_node *node, winograd *params)
{
    const size_t channels = params->conv.channels, filters = params->conv.filters;
    const size_t fitting = BATCH_FLOATS / (PD_WINOGRAD_POINTS * (channels + filters));

    params->tiles_across = tiles_along(&params->conv.axes[2]);
    params->image_tiles = tiles_along(&params->conv.axes[1]) * params->tiles_across;
    params->batch_tiles = PD_MAX(fitting / PD_TILE_ROWS, 3) * PD_TILE_ROWS;
    params->input_plane = plane_size(params->batch_tiles, channels);
    params->output_plane = plane_size(params->batch_tiles, filters);
    node->scratch_size = PD_WINOGRAD_POINTS * (params->input_plane + params->output_plane) * sizeof(float);
}

static bool pack_filters(pd_node *node, pd_matrix matrices[PD_WINOGRAD_POINTS])
{
    pd_value *weights = node->inputs[PD_FUSED_WEIGHTS];
    bool is_new = false;
    uint8_t *memory = pd_packed_memory(node, &weights, 1, pd_matrix_format(matrices),
                                       PD_WINOGRAD_POINTS * pd_matrix_size(matrices), &is_new);

    if (!memory)
        return false;
    if (is_new)
        pd_winograd_pack(node->kernels, matrices, memory, weights->data);
    pd_attach_matrices(matrices, PD_WINOGRAD_POINTS, memory, is_new);
    node->inputs[PD_FUSED_WEIGHTS] = NULL;
    return true;
}

static bool prepare_winograd(pd_node *node)
{
    winograd *params = node->params;
    const size_t channels = params->conv.channels, filters = params->conv.filters;

    params->kernels = node->kernels;
    params->activation = node->fusion.activation;
    params->zeros = pd_plan_memory(node, PD_MAX(channels, filters), sizeof(float));
    params->matrices[0] = pd_plan_matrix(node, channels, filters, PD_TILE_ROWS, false);
    size_batches(node, params);
    pd_cost_products(node, params->matrices, PD_WINOGRAD_POINTS, params->conv.batch * params->image_tiles);
    node->sample_ns += params->conv.batch * params->image_tiles * transforms_ns(&params->conv);
    node->kernel = "Winograd";
    return params->zeros && pack_filters(node, params->matrices);
}

const pd_op pd_winograd_ops[] = {
    {"Winograd", 2, 4, 1, compile_winograd, prepare_winograd, .flags = PD_OP_INTERNAL},
    {0},
};
