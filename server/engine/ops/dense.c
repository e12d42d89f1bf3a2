/* Dense: X [..., K] times constant weights [K, N], or [N, K] with transB. See PD_FUSED_X. */
#include "engine/ops/packing.h"

typedef struct {
    const pd_kernels *kernels;
    size_t rows; /* in one sample */
    pd_product product;
} dense;

static bool run_dense(const pd_step *step, pd_frame *frame)
{
    const dense *layer = step->params;
    const pd_operands operands = {
        .x = pd_in(step, frame, PD_FUSED_X, 0),
        .residual = pd_in(step, frame, PD_FUSED_RESIDUAL, 0),
        .y = pd_out(step, frame, 0, 0),
        .rows = layer->rows * frame->samples,
        .pacer = pd_pacer_of(frame),
    };

    pd_multiply(layer->kernels, &layer->product, &operands);
    return true;
}

static bool compile_dense(pd_node *node)
{
    const size_t channel_axis = pd_attribute_int(node, "transB", 0) ? 0 : 1;
    pd_shape shape = node->inputs[PD_FUSED_X]->shape;

    shape.dims[shape.rank - 1] = node->inputs[PD_FUSED_WEIGHTS]->shape.dims[channel_axis];
    node->fusion = (pd_fusion){true, .accepts_residual = true, .accepts_scale = true, .channel_axis = channel_axis};
    node->run = run_dense;
    return pd_output(node, 0, PD_FLOAT32, &shape);
}

static bool prepare_dense(pd_node *node)
{
    const int64_t *dims = node->inputs[PD_FUSED_WEIGHTS]->shape.dims;
    const size_t axis = node->fusion.channel_axis, columns = dims[axis], depth = dims[1 - axis];
    const pd_weight_layout layout = {.depth_step = axis ? columns : 1, .column_step = axis ? 1 : depth};
    dense *layer = pd_params(node, sizeof *layer);

    if (!layer)
        return false;
    layer->kernels = node->kernels;
    layer->rows = node->outputs[0]->count / columns;
    layer->product = (pd_product){pd_plan_matrix(node, depth, columns, layer->rows, false), node->fusion.activation,
                                  .x_stride = depth, .y_stride = columns};
    pd_cost_products(node, &layer->product.matrix, 1, layer->rows);
    return pd_pack_fused(node, &layout, &layer->product.matrix, 1);
}

const pd_op pd_dense_ops[] = {
    {"Dense", 2, 4, 1, compile_dense, prepare_dense, .flags = PD_OP_INTERNAL},
    {0},
};
