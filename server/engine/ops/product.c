/* Product: stacks of matrices [..., M, K] times [..., K, N], where the right-hand side may change with every request.
 *
 * The operands are the inputs transposed by the attributes permA and permB, which costs nothing, as they are read
 * through strides. Both have the output's rank, and permA leaves the last axis in place. */
#include "engine/ops/packing.h"

typedef struct {
    int64_t dims[PD_MAX_RANK];
    size_t strides[PD_MAX_RANK]; /* 0 where the size is 1, so that it broadcasts */
} view;

typedef struct {
    const pd_kernels *kernels;
    pd_shape shape; /* the output's */
    view a, b;
    size_t stack, rows;
    pd_product product;
} stacked_product;

static view view_of(const pd_shape *shape, pd_ints perm)
{
    view result = {0};

    for (size_t axis = 0; axis < perm.count; axis++) {
        result.dims[axis] = shape->dims[perm.at[axis]];
        result.strides[axis] = result.dims[axis] == 1 ? 0 : pd_shape_span(shape, perm.at[axis] + 1, shape->rank);
    }
    return result;
}

/* Moves *a and *b to the next matrices of the stack, like an odometer. */
static void advance(const stacked_product *params, int64_t index[], size_t *a, size_t *b)
{
    for (size_t axis = params->shape.rank - 2; axis-- > 0;) {
        *a += params->a.strides[axis];
        *b += params->b.strides[axis];
        if (++index[axis] < params->shape.dims[axis])
            return;
        *a -= params->a.strides[axis] * index[axis];
        *b -= params->b.strides[axis] * index[axis];
        index[axis] = 0;
    }
}

static bool run_product(const pd_step *step, pd_frame *frame)
{
    const stacked_product *params = step->params;
    const size_t *b_strides = params->b.strides + params->shape.rank - 2;
    pd_product product = params->product;
    pd_operands operands = {.y = pd_out(step, frame, 0, 0), .rows = params->rows, .pacer = pd_pacer_of(frame)};
    pd_matrix_source packed = {NULL, b_strides[0], b_strides[1]};

    for (size_t sample = 0; sample < frame->samples; sample++) {
        const float *a = pd_in(step, frame, 0, sample), *b = pd_in(step, frame, 1, sample);
        int64_t index[PD_MAX_RANK] = {0};

        for (size_t i = 0, a_at = 0, b_at = 0; i < params->stack; i++, advance(params, index, &a_at, &b_at)) {
            if (packed.at != b + b_at) {
                packed.at = b + b_at;
                pd_pack_now(params->kernels, &product.matrix, frame->scratch, &packed, frame);
            }
            operands.x = a + a_at;
            pd_multiply(params->kernels, &product, &operands);
            operands.y += params->rows * product.y_stride;
        }
    }
    return true;
}

static bool compile_product(pd_node *node)
{
    const size_t rank = node->inputs[0]->shape.rank;
    stacked_product *params = pd_params(node, sizeof *params);

    if (!params)
        return false;
    params->kernels = node->kernels;
    params->a = view_of(&node->inputs[0]->shape, pd_attribute_ints(node, "permA"));
    params->b = view_of(&node->inputs[1]->shape, pd_attribute_ints(node, "permB"));
    params->shape.rank = rank;
    for (size_t axis = 0; axis < rank - 2; axis++)
        params->shape.dims[axis] = params->a.dims[axis] == 1 ? params->b.dims[axis] : params->a.dims[axis];
    params->shape.dims[rank - 2] = params->a.dims[rank - 2];
    params->shape.dims[rank - 1] = params->b.dims[rank - 1];
    node->run = run_product;
    return pd_output(node, 0, PD_FLOAT32, &params->shape);
}

static bool prepare_product(pd_node *node)
{
    stacked_product *params = node->params;
    const size_t rank = params->shape.rank, depth = params->a.dims[rank - 1], columns = params->b.dims[rank - 1];

    params->stack = pd_shape_span(&params->shape, 0, rank - 2);
    params->rows = params->shape.dims[rank - 2];
    params->product = (pd_product){pd_plan_matrix(node, depth, columns, params->rows, false),
                                   .x_stride = PD_MAX(params->a.strides[rank - 2], depth), .y_stride = columns};
    node->scratch_size = pd_matrix_size(&params->product.matrix);
    pd_cost_products(node, &params->product.matrix, params->stack, params->rows);
    node->sample_ns += 4 * node->fixed_ns; /* every sample packs its own */
    node->fixed_ns = 0;
    return true;
}

const pd_op pd_product_ops[] = {
    {"Product", 2, 2, 1, compile_product, prepare_product, .flags = PD_OP_INTERNAL},
    {0},
};
