/* Convolution: for each group, a product whose rows are the input's windows, read in place through tables of offsets.
 */
#include "engine/ops/convolution.h"

#include "engine/ops/packing.h"

typedef struct {
    const pd_kernels *kernels;
    pd_conv conv;
    size_t rows;         /* in one sample */
    size_t group_offset; /* from one group's first channel to the next's */
    pd_product product;  /* its matrix is only a plan */
    pd_matrix *matrices; /* one for each group; NULL if the weights come with the request */
} convolution;

static pd_operands operands_of(const pd_step *step, pd_frame *frame, size_t sample, size_t samples, size_t group)
{
    const convolution *params = step->params;
    const float *residual = pd_in(step, frame, PD_FUSED_RESIDUAL, sample);
    const size_t column = group * params->product.matrix.columns;

    return (pd_operands){
        .x = (const float *)pd_in(step, frame, PD_FUSED_X, sample) + group * params->group_offset,
        .residual = residual ? residual + column : NULL,
        .y = (float *)pd_out(step, frame, 0, sample) + column,
        .rows = params->rows * samples,
        .scratch = frame->scratch,
        .pacer = pd_pacer_of(frame),
    };
}

static bool run_packed(const pd_step *step, pd_frame *frame)
{
    const convolution *params = step->params;
    pd_product product = params->product;

    for (int64_t group = 0; group < params->conv.groups; group++) {
        const pd_operands operands = operands_of(step, frame, 0, frame->samples, group);

        product.matrix = params->matrices[group];
        pd_multiply(params->kernels, &product, &operands);
    }
    return true;
}

static bool run_unpacked(const pd_step *step, pd_frame *frame)
{
    const convolution *params = step->params;
    pd_product product = params->product;
    const size_t depth = product.matrix.depth;
    uint8_t *packed = (uint8_t *)frame->scratch + pd_product_scratch_size(&product);

    for (size_t sample = 0; sample < frame->samples; sample++) {
        pd_matrix_source source = {pd_in(step, frame, PD_FUSED_WEIGHTS, sample), 1, depth};

        for (int64_t group = 0; group < params->conv.groups; group++, source.at += depth * product.matrix.columns) {
            const pd_operands operands = operands_of(step, frame, sample, 1, group);

            pd_pack_now(params->kernels, &product.matrix, packed, &source, frame);
            pd_multiply(params->kernels, &product, &operands);
        }
    }
    return true;
}

static bool compile_convolution(pd_node *node)
{
    convolution *params = pd_params(node, sizeof *params);
    const bool is_constant = node->inputs[PD_FUSED_WEIGHTS]->data;

    if (node->inputs[PD_FUSED_X]->count > UINT32_MAX)
        return pd_refuse(node, "the padded input has more than %u elements", UINT32_MAX);
    node->fusion = (pd_fusion){is_constant, .accepts_residual = is_constant, .accepts_scale = is_constant};
    node->run = is_constant ? run_packed : run_unpacked;
    return params && pd_conv_output(node, &params->conv);
}

typedef struct {
    size_t count, step;
} loop;

enum { LOOPS = 1 + PD_WINDOW_RANK };

/* The offsets that nested loops visit, the last being the innermost. */
static uint32_t *list_offsets(pd_node *node, const loop loops[LOOPS], size_t total)
{
    uint32_t *offsets = pd_plan_memory(node, total, sizeof *offsets);

    for (size_t level = LOOPS, done = 1; offsets && level-- > 0; done *= loops[level].count)
        for (size_t i = done; i < done * loops[level].count; i++)
            offsets[i] = offsets[i - done] + loops[level].step;
    return offsets;
}

/* For how long the loops visit offsets 0, step, 2 * step... */
static size_t run_length(const loop loops[LOOPS], size_t step)
{
    size_t length = 1;

    for (size_t level = LOOPS; level-- > 0 && (loops[level].count == 1 || loops[level].step == length * step);)
        length *= loops[level].count;
    return length;
}

/* Leaves out the tables that it can, which opens the faster ways of a dense layer to a 1x1 convolution. */
static bool locate_windows(pd_node *node, convolution *params, size_t depth)
{
    const pd_conv *conv = &params->conv;
    const bool planar = conv->reads_channels_first;
    const size_t sample = node->inputs[PD_FUSED_X]->count, channel_step = planar ? pd_conv_input_pixels(conv) : 1;
    loop rows[LOOPS] = {{conv->batch, sample / conv->batch}}, window[LOOPS];
    pd_product *product = &params->product;

    window[planar ? 0 : LOOPS - 1] = (loop){conv->channels / conv->groups, channel_step};
    for (size_t i = PD_WINDOW_RANK, step = planar ? 1 : conv->channels; i-- > 0; step *= conv->axes[i].input) {
        rows[1 + i] = (loop){conv->axes[i].output, step * conv->axes[i].stride};
        window[planar + i] = (loop){conv->axes[i].kernel, step * conv->axes[i].dilation};
    }
    params->group_offset = conv->channels / conv->groups * channel_step;
    product->run_length = run_length(window, 1);
    if (product->run_length < depth && !(product->depth_offsets = list_offsets(node, window, depth)))
        return false;
    product->x_stride = sample / params->rows;
    if (sample % params->rows == 0 && product->x_stride >= depth && run_length(rows, product->x_stride) == params->rows)
        return true;
    product->x_stride = sample;
    product->group_rows = params->rows;
    return (product->row_offsets = list_offsets(node, rows, params->rows));
}

static bool prepare_convolution(pd_node *node)
{
    convolution *params = node->params;
    const size_t groups = params->conv.groups, depth = node->inputs[PD_FUSED_WEIGHTS]->shape.dims[1];
    pd_product *product = &params->product;

    params->kernels = node->kernels;
    params->rows = params->conv.batch * pd_conv_output_pixels(&params->conv);
    *product = (pd_product){.activation = node->fusion.activation, .y_stride = params->conv.filters};
    if (!locate_windows(node, params, depth))
        return false;
    product->matrix = pd_plan_matrix(node, depth, params->conv.filters / groups, params->rows, product->depth_offsets);
    pd_cost_products(node, &product->matrix, groups, params->rows);
    node->scratch_size = pd_product_scratch_size(product);
    if (node->run == run_unpacked) {
        node->scratch_size += pd_matrix_size(&product->matrix);
        return true;
    }
    params->matrices = pd_plan_memory(node, groups, sizeof *params->matrices);
    if (!params->matrices)
        return false;
    params->matrices[0] = product->matrix;
    return pd_pack_fused(node, &(pd_weight_layout){1, depth}, params->matrices, groups);
}

const pd_op pd_convolution_ops[] = {
    {"Convolution", 2, 4, 1, compile_convolution, prepare_convolution, .flags = PD_OP_INTERNAL},
    {0},
};
